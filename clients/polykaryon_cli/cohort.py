"""The arguments of `polykaryon cohort`."""

from polykaryon_cli import options


def add_commands(commands: options.Commands) -> None:
    cohort = commands.add_parser(
        "cohort",
        help="take a cohort from slides to cutoffs, survival curves and a report",
        description="Take a cohort from slides to cutoffs, survival curves and a report.",
    )
    cohort.add_subparsers(dest="cohort_command", required=True, metavar="COMMAND")
