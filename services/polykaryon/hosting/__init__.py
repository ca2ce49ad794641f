"""Start the services: one alone, or all of them on this machine."""
