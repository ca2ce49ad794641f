"""Take one job's slide through the stages' services."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from google.protobuf.json_format import ParseDict

from polykaryon.errors import ConfigError, PluginError, ResolutionError, SlideError, UnavailableError
from polykaryon.gateway.uploads import Uploads
from polykaryon.reports.picture import draw_picture
from polykaryon.rpc.config import Config
from polykaryon.runtime.pipeline import Pipeline, Progress
from polykaryon.runtime.remote import RemoteStage
from polykaryon.slides import Slide, open_slide
from polykaryon.store.catalog import SCORE
from polykaryon.store.folders import folder_at, reachable
from polykaryon.store.result import Result
from polykaryon_api import PICTURE_FILE, RESULT_FOLDER
from polykaryon_api.v1 import results_pb2
from polykaryon_api.v1.jobs_pb2 import Job

_OF_SEVERAL_FILES = (".mrxs", ".vms", ".vmu", ".dcm")


class Scorer:
    """Raises ConfigError."""

    def __init__(self, config: Config, uploads: Uploads) -> None:
        if not config.stages:
            raise ConfigError("the gateway's settings need [stages], with the address of each")
        self._config, self._uploads = config, uploads
        self._channels = {name: config.peer(address).connect() for name, address in config.stages.items()}

    def score(self, job: Job, progress: Progress, started: Callable[[Any], None]) -> results_pb2.Result:
        """Carry on from wherever an earlier try stopped. Raises what a stage raises."""
        order, name = job.order, f"{job.id}/{RESULT_FOLDER}"
        settings = {"keep_tiles": order.keep_tiles} | ({"block_px": order.block_px} if order.block_px else {})
        stages = {
            stage: RemoteStage(stage, channel, settings, name, started)
            for stage, channel in self._channels.items()
        }
        try:
            pipeline = Pipeline(stages)
        except PluginError as error:
            raise UnavailableError(error) from error
        results = folder_at(self._config.results)
        result = Result(results / name)
        with self._open(job) as slide, reachable():
            pipeline.check(slide)
            pipeline.run(slide, result, progress)
            # Each stage opened the file anew, and would not see that it was replaced in between.
            slide.require_unchanged()
            results.write(f"{job.id}/{PICTURE_FILE}", draw_picture(slide, result))
            return _message(result)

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


def _message(result: Result) -> results_pb2.Result:
    score = result.document(SCORE)
    models = {
        name: dict(model) for stage in result.record().stages.values() for name, model in stage.models.items()
    }
    metrics = {name: {"value": value} for name, value in result.metrics().items()}
    fields = score.model_dump() | {
        "status": f"RESULT_STATUS_{score.status.upper()}",
        "models": models,
        "metrics": metrics,
    }
    return ParseDict(fields, results_pb2.Result())
