"""What several commands' arguments share."""

import argparse
from typing import TypeAlias

from polykaryon.limits import COARSEST_MPP, FINEST_MPP, checked_address

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def address(text: str) -> str:
    try:
        return checked_address(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(error) from error


def mpp(text: str) -> float:
    try:
        if FINEST_MPP <= float(text) <= COARSEST_MPP:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(
        f"{text!r} is not a number from {FINEST_MPP} to {COARSEST_MPP:g}, such as 0.25"
    )


def workers(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)
