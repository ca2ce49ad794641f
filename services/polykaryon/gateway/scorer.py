"""Take one job's slide through the stages' services."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from polykaryon.errors import (
    CohortError,
    ConfigError,
    PluginError,
    ResolutionError,
    SlideError,
    UnavailableError,
)
from polykaryon.gateway.uploads import Uploads
from polykaryon.reports.picture import draw_picture
from polykaryon.rpc.config import Config
from polykaryon.runtime.messages import cutoff_in, result_message
from polykaryon.runtime.pipeline import Pipeline, Progress
from polykaryon.runtime.remote import RemoteStage
from polykaryon.slides import Slide, open_slide
from polykaryon.store.folders import folder_at, reachable
from polykaryon.store.result import Result
from polykaryon_api import PICTURE_FILE, RESULT_FOLDER
from polykaryon_api.v1 import results_pb2
from polykaryon_api.v1.jobs_pb2 import Job, Order

_OF_SEVERAL_FILES = (".mrxs", ".vms", ".vmu", ".dcm")


class Stages:
    """The stages' services. Raises ConfigError."""

    def __init__(self, config: Config) -> None:
        if not config.stages:
            raise ConfigError("the gateway's settings need [stages], with the address of each")
        self._channels = {name: config.peer(address).connect() for name, address in config.stages.items()}

    def pipeline(
        self, order: Order, result: str = "", started: Callable[[Any], None] = lambda _: None
    ) -> Pipeline:
        """Raises CohortError if the order's cutoff does not fit, or UnavailableError for a site's fault."""
        settings: dict[str, Any] = {"keep_tiles": order.keep_tiles}
        settings |= {name: value for name in ("block_px", "field_mm2") if (value := getattr(order, name))}
        if cutoff := cutoff_in(order):
            settings["cutoff"] = cutoff.model_dump()
        stages = {
            stage: RemoteStage(stage, channel, settings, result, started)
            for stage, channel in self._channels.items()
        }
        try:
            pipeline = Pipeline(stages)
        except (PluginError, CohortError) as error:
            if cutoff and isinstance(error, CohortError):
                raise
            raise UnavailableError(error) from error
        if pipeline.cutoff:
            pipeline.cutoff.require(pipeline.method, order.field_mm2 or None)
        return pipeline


class Scorer:
    def __init__(self, config: Config, uploads: Uploads, stages: Stages) -> None:
        self._config, self._uploads, self._stages = config, uploads, stages

    def score(self, job: Job, progress: Progress, started: Callable[[Any], None]) -> results_pb2.Result:
        """Carry on from wherever an earlier try stopped. Raises what a stage raises."""
        name = f"{job.id}/{RESULT_FOLDER}"
        pipeline = self._stages.pipeline(job.order, name, started)
        results = folder_at(self._config.results)
        result = Result(results / name)
        with self._open(job) as slide, reachable():
            pipeline.check(slide)
            pipeline.run(slide, result, progress)
            # Each stage opened the file anew, and would not see that it was replaced in between.
            slide.require_unchanged()
            results.write(f"{job.id}/{PICTURE_FILE}", draw_picture(slide, result))
            return result_message(result)

    def _open(self, job: Job) -> Slide:
        order = job.order
        mpp = order.mpp if order.HasField("mpp") else None
        if order.path:
            return open_slide(Path(order.path), mpp, self._config.slide_roots)
        path = self._uploads.slide(job.caller, order.upload_id)
        try:
            # An upload can name other files, as any slide can, and must reach none.
            return open_slide(path, mpp, [path.parent])
        except SlideError as error:
            if path.suffix.lower() in _OF_SEVERAL_FILES and not isinstance(error, ResolutionError):
                raise SlideError(
                    "it is not whole; a slide of several files must be in a folder that the gateway shares"
                ) from error
            raise
