"""The arguments that each model's training module takes."""

import argparse
import logging
from dataclasses import dataclass
from pathlib import Path

import torch


@dataclass(frozen=True)
class Folders:
    data: Path
    repository: Path
    checkpoints: Path


def start(description: str | None) -> Folders:
    """Parse the command line, start the log and seed the initial weights."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the public data sets, laid out as in docs/models.md")
    parser.add_argument("--repository", type=Path, default=Path("model_repository"))
    parser.add_argument("--checkpoints", type=Path, default=Path("checkpoints"))
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("polykaryon").setLevel(logging.INFO)
    torch.manual_seed(0)
    return Folders(**vars(parser.parse_args()))
