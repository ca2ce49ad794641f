"""The command line."""

import argparse
from collections.abc import Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path

from polykaryon_cli import cohort, options, training


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="polykaryon",
        description="Find the multinucleated cells on H&E slides and report their index, MuNI.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {version('polykaryon')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    command = partial(options.writing_command, commands)
    score = command("score", "count the cells of each slide and report the four indices")
    score.add_argument(
        "slides", type=Path, nargs="+", metavar="SLIDE", help="a whole-slide file or a plain image"
    )
    options.add_scoring(score)

    segment = command("segment", "write one layer of each image as a TIFF on the image's own pixel grid")
    segment.add_argument(
        "images", type=Path, nargs="+", metavar="IMAGE", help="a plain image or a small slide"
    )
    segment.add_argument(
        "--layer", required=True, type=str.lower, choices=["nuclei", "epithelium", "tumor", "multinucleated"]
    )

    options.add_mpp(segment)
    options.add_models(segment)

    command("demo", "draw a small slide and score it", output=Path("out/demo"))
    cohort.add_commands(commands)
    training.add_commands(commands)
    _add_services(commands)
    parser.set_defaults(debug=False, run=None)
    return parser.parse_args(argv)


def _add_services(commands: options.Commands) -> None:
    up = commands.add_parser(
        "up",
        help="start every service on this machine",
        description="Start every service on loopback, until Ctrl-C. It writes DIR/profile.toml when ready.",
    )
    up.add_argument(
        "--dir", type=Path, required=True, help="where to keep settings, credentials, jobs, results and logs"
    )
    up.add_argument(
        "--slides",
        type=Path,
        action="extend",
        nargs="+",
        required=True,
        metavar="ROOT",
        help="a folder that slides may be read from",
    )
    up.add_argument(
        "--workers",
        type=options.workers,
        default=1,
        metavar="N",
        help="Dask worker processes, each with a thread for every core (default: 1)",
    )
    served = up.add_mutually_exclusive_group()
    options.add_models(served)
    served.add_argument(
        "--triton",
        type=options.address,
        metavar="HOST:PORT",
        help="use this Triton's gRPC port, and start none",
    )
    up.add_argument(
        "--triton-ca", type=Path, metavar="FILE", help="the authority of that Triton's certificate"
    )

    serve = commands.add_parser(
        "serve", help="start one service", description="Start one service, until it is signalled."
    )
    serve.add_argument(
        "service", metavar="SERVICE", help="gateway, scheduler, worker, or the name of a stage"
    )
    serve.add_argument("--config", type=Path, metavar="FILE", help="the services' settings")
    serve.add_argument(
        "--listen", type=options.address, metavar="HOST:PORT", help="in place of the address in the settings"
    )
