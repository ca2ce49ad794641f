"""Run a command, and map what happened to the exit status."""

import logging
import os
import sys
from collections.abc import Sequence

from polykaryon.errors import PolykaryonError
from polykaryon.text import printable
from polykaryon_cli import commands
from polykaryon_cli.arguments import parse

INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Return 0 when no input failed and 1 when one did. Wrong usage exits with 2."""
    arguments = parse(argv)
    # Libraries log what our own one-line errors already say.
    logging.basicConfig(level=logging.CRITICAL, format="%(asctime)s %(levelname)s %(message)s")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    if arguments.debug:
        logging.getLogger("polykaryon").setLevel(logging.DEBUG)
    try:
        run = arguments.run or getattr(commands, arguments.command)
        return 0 if run(arguments) else 1
    except PolykaryonError as error:
        print(f"polykaryon: {printable(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("polykaryon: interrupted; the same command carries on from here", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would complain when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
