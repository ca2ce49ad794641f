"""The command line."""

import argparse
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from polykaryon.limits import BLOCK_SIDES_PX
from polykaryon_cli import options


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="polykaryon",
        description="Find the multinucleated cells on H&E slides and report their index, MuNI.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {version('polykaryon')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, output: Path | None = None) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        default = f" (default: {output})" if output else ""
        sub.add_argument(
            "-o",
            "--output",
            type=Path,
            default=output,
            required=not output,
            metavar="OUT",
            help=f"the folder to write in{default}",
        )
        sub.add_argument(
            "--workers",
            type=options.workers,
            metavar="N",
            help="blocks at work at once (default: one a core)",
        )
        sub.add_argument("--debug", action="store_true", help="print the traceback of each failure")
        return sub

    score = command("score", "count the cells of each slide and report the four indices")
    score.add_argument(
        "slides", type=Path, nargs="+", metavar="SLIDE", help="a whole-slide file or a plain image"
    )
    score.add_argument("--json", action="store_true", help="print one line of JSON for each slide")
    score.add_argument("--keep-tiles", action="store_true", help="also store the tissue's pixels as OME-Zarr")
    score.add_argument(
        "--block-size",
        type=int,
        choices=BLOCK_SIDES_PX,
        metavar="PX",
        help="the side of a block, a multiple of 256 up to 4096; smaller takes less memory and more time",
    )

    score.add_argument(
        "--profile", type=Path, metavar="FILE", help="score on the gateway that this file names"
    )

    segment = command("segment", "write one layer of each image as a TIFF on the image's own pixel grid")
    segment.add_argument(
        "images", type=Path, nargs="+", metavar="IMAGE", help="a plain image or a small slide"
    )
    segment.add_argument(
        "--layer", required=True, type=str.lower, choices=["nuclei", "epithelium", "tumor", "multinucleated"]
    )

    for sub in score, segment:
        sub.add_argument(
            "--mpp",
            type=options.mpp,
            metavar="X",
            help="microns per pixel, for files that do not state their own",
        )

    command("demo", "draw a small slide and score it", output=Path("out/demo"))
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
    up.add_argument(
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
