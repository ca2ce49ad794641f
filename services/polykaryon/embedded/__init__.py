"""The commands that run in one process, with no server: score, segment and demo."""
