"""Score slides into an output folder."""

import logging
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from polykaryon.embedded.output import OutputFolder
from polykaryon.inference.embedded import load_model
from polykaryon.reports.outcome import Outcome, explain
from polykaryon.reports.picture import write_picture
from polykaryon.runtime.discovery import installed_stages
from polykaryon.runtime.pipeline import Pipeline, Progress, describe
from polykaryon.runtime.scheduler import LocalScheduler
from polykaryon.slides import open_slide
from polykaryon.store.catalog import SCORE
from polykaryon.store.documents import Score

log = logging.getLogger(__name__)


def score_slides(
    slides: Sequence[Path],
    output: OutputFolder,
    *,
    mpp: float | None = None,
    workers: int | None = None,
    progress: Callable[[int, str, float], None] = lambda *_: None,
    **settings: object,
) -> Generator[Outcome, None, None]:
    """Yield each slide's outcome in turn. One that fails does not stop the rest.

    `settings` go to each stage that has them. `progress` is called with the slide's position,
    the stage at work, and the share of that slide that is done.
    """
    pipeline = Pipeline(installed_stages(**settings), load_model, LocalScheduler(workers))
    try:
        for position, path in enumerate(slides):
            try:
                outcome = _score(path, mpp, pipeline, output, partial(progress, position))
            except Exception as error:
                log.debug("slide %d failed", position + 1, exc_info=True)
                outcome = Outcome.of(path, Score(status="failed", reason=explain(error)))
                # On a full disk there is no room even for the failure, which the caller still sees.
                with suppress(OSError):
                    output.remember(path, outcome)
            yield outcome
    finally:
        output.write_scores()


def _score(
    path: Path, mpp: float | None, pipeline: Pipeline, output: OutputFolder, progress: Progress
) -> Outcome:
    with open_slide(path, mpp) as slide:
        pipeline.check(slide)
        progress("opening", 0)
        with output.claim(path, describe(slide)) as result:
            pipeline.run(slide, result, progress)
            picture = result.path.with_suffix(".overview.png")
            write_picture(slide, result, picture)
            outcome = Outcome.of(path, result.document(SCORE), result.path, picture)
            output.remember(path, outcome)
            return outcome
