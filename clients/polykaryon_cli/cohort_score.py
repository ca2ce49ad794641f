"""`polykaryon cohort score`."""

from polykaryon_cli import options


def add_command(cohort_commands: options.Commands) -> None:
    pass
