"""Run the product as its users do."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from polykaryon.embedded.score import score_slides
from polykaryon.reports.output import OutputFolder

COMMAND = Path(sys.executable).with_name("polykaryon")


def missing(what):
    """Skip a test that cannot run here. In CI, every test must run."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def polykaryon(*arguments, **options):
    return subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True, **options)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def score(slide, out, **options):
    (outcome,) = score_slides([slide], OutputFolder(out), **options)
    return outcome
