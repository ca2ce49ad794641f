"""Find the multinucleated cells on an H&E slide and report the multinucleation index."""
