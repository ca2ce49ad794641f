"""One function for each command. Each returns whether every input succeeded.

Each imports what it needs itself, so that none starts more slowly for the others.
"""

import logging
import sys
from argparse import Namespace
from functools import partial

from polykaryon.text import printable


def score(arguments: Namespace) -> bool:
    from polykaryon.reports.output import OutputFolder
    from polykaryon_cli.summary import show_scoring

    options = {"mpp": arguments.mpp, "keep_tiles": arguments.keep_tiles}
    options |= {"block_px": arguments.block_size} if arguments.block_size else {}
    if arguments.profile:
        from polykaryon import remote

        scoring = partial(remote.score_slides, profile=arguments.profile, **options)
    else:
        from polykaryon.embedded.score import score_slides

        scoring = partial(score_slides, workers=arguments.workers, **options)
    outcomes = show_scoring(scoring, arguments.slides, OutputFolder(arguments.output), as_json=arguments.json)
    return all(outcome.status != "failed" for outcome in outcomes)


def segment(arguments: Namespace) -> bool:
    from polykaryon.embedded.segment import segment_images
    from polykaryon.reports.output import OutputFolder
    from polykaryon_cli.progress import ProgressBar

    output, succeeded = OutputFolder(arguments.output), True
    with ProgressBar(arguments.images) as bar:
        options = {"mpp": arguments.mpp, "workers": arguments.workers, "progress": bar.update}
        for outcome in segment_images(arguments.images, arguments.layer, output, **options):
            if outcome.written:
                bar.print(printable(outcome.written))
            else:
                bar.tell(f"{printable(outcome.image)}: {outcome.reason}")
                succeeded = False
    return succeeded


def demo(arguments: Namespace) -> bool:
    from polykaryon.embedded.demo import draw, save
    from polykaryon.embedded.score import score_slides
    from polykaryon.reports.output import OutputFolder
    from polykaryon_cli.summary import comparison, show_scoring

    output, drawing = OutputFolder(arguments.output), draw()
    path = save(drawing, output)
    print(f"Drew {printable(path)}. It is a drawing, not tissue, and no model was trained on drawings.\n")
    (outcome,) = show_scoring(partial(score_slides, workers=arguments.workers), [path], output)
    if outcome.counts:
        print(comparison(drawing, outcome.counts))
    return outcome.status != "failed"


def up(arguments: Namespace) -> bool:
    from polykaryon.hosting.up import up

    options = {name: getattr(arguments, name) for name in ("workers", "triton", "triton_ca")}
    up(arguments.dir, arguments.slides, lambda text: print(printable(text), file=sys.stderr), **options)
    return True


def serve(arguments: Namespace) -> bool:
    from polykaryon.hosting.serve import serve
    from polykaryon.rpc.config import Config

    logging.getLogger("polykaryon").setLevel(logging.INFO)
    serve(arguments.service, Config.load(arguments.config), arguments.listen)
    return True
