"""The Stage contract, and the machinery that finds, orders and runs stages."""
