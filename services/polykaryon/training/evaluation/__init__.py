"""Measure a repository's models on a recipe's held-out data. Nothing here needs torch."""
