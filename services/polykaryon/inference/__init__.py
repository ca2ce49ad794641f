"""Run a model from a repository in Triton's layout."""
