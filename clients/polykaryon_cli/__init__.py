"""The `polykaryon` command: argument parsing and display, and no logic."""
