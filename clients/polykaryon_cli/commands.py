"""One function for each command. Each returns whether every input succeeded."""

import json
from argparse import Namespace
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from polykaryon.embedded.demo import draw, save
from polykaryon.embedded.output import OutputFolder
from polykaryon.embedded.score import score_slides
from polykaryon.embedded.segment import segment_images
from polykaryon.reports.outcome import Outcome
from polykaryon.text import printable
from polykaryon_cli import summary
from polykaryon_cli.progress import ProgressBar


def score(arguments: Namespace) -> bool:
    settings = {"block_px": arguments.block_size} if arguments.block_size else {}
    outcomes = _score(
        arguments.slides,
        OutputFolder(arguments.output),
        as_json=arguments.json,
        mpp=arguments.mpp,
        workers=arguments.workers,
        keep_tiles=arguments.keep_tiles,
        **settings,
    )
    return all(outcome.status != "failed" for outcome in outcomes)


def segment(arguments: Namespace) -> bool:
    output, succeeded = OutputFolder(arguments.output), True
    with ProgressBar(arguments.images) as bar:
        options = {"mpp": arguments.mpp, "workers": arguments.workers}
        for outcome in segment_images(
            arguments.images, arguments.layer, output, progress=bar.update, **options
        ):
            if outcome.written:
                bar.print(printable(outcome.written))
            else:
                bar.tell(f"{printable(outcome.image)}: {outcome.reason}")
                succeeded = False
    return succeeded


def demo(arguments: Namespace) -> bool:
    output, drawing = OutputFolder(arguments.output), draw()
    path = save(drawing, output)
    print(f"Drew {printable(path)}. It is a drawing, not tissue, and no model was trained on drawings.\n")
    (outcome,) = _score([path], output, workers=arguments.workers)
    if outcome.counts:
        print(summary.comparison(drawing, outcome.counts))
    return outcome.status != "failed"


def _score(
    slides: Sequence[Path], output: OutputFolder, *, as_json: bool = False, **options: Any
) -> list[Outcome]:
    outcomes = []
    with (
        ProgressBar(slides) as bar,
        closing(score_slides(slides, output, progress=bar.update, **options)) as scoring,
    ):
        for outcome in scoring:
            outcomes.append(outcome)
            if outcome.status == "failed":
                bar.tell(f"{outcome.path}: {outcome.reason}")
            if as_json:
                bar.print(json.dumps(outcome.as_json()))
            elif outcome.status != "failed":
                bar.print(summary.slide(outcome))
    if not as_json:
        print(summary.run(outcomes, output.scores))
    return outcomes
