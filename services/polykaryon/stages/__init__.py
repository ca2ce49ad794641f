"""The built-in stages. None imports another: they meet in the store."""
