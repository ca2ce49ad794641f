"""Score slides into an output folder."""

from collections.abc import Callable, Generator, Sequence
from functools import partial
from pathlib import Path

from polykaryon.inference.embedded import load_model
from polykaryon.reports.outcome import Outcome
from polykaryon.reports.output import OutputFolder
from polykaryon.reports.picture import draw_picture
from polykaryon.runtime.discovery import installed_stages
from polykaryon.runtime.pipeline import Pipeline
from polykaryon.runtime.runner import describe
from polykaryon.runtime.scheduler import LocalScheduler
from polykaryon.slides import open_slide
from polykaryon.store.result import Result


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
    pipeline = Pipeline.in_process(installed_stages(**settings), load_model, LocalScheduler(workers))

    def score(position: int) -> Outcome:
        with open_slide(slides[position], mpp) as slide:
            pipeline.check(slide)
            progress(position, "opening", 0)
            with output.claim(slide.main_file, describe(slide)) as result:
                pipeline.run(slide, Result(result), partial(progress, position))
                return output.finish(slide.path, result, draw_picture(slide, Result(result)))

    return output.collect(slides, score)
