"""Survival statistics on arrays. Nothing here reads a file."""
