"""Run stages over a slide, redoing only what its result lacks."""

import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from importlib.metadata import version

import xxhash

from polykaryon.errors import PluginError
from polykaryon.inference.model import Model
from polykaryon.runtime.context import SlideContext
from polykaryon.runtime.discovery import in_order
from polykaryon.runtime.scheduler import Scheduler
from polykaryon.runtime.stage import Stage
from polykaryon.slides import Slide
from polykaryon.store import journal
from polykaryon.store.record import ModelRecord, RunRecord, SlideRecord, StageRecord
from polykaryon.store.result import Result
from polykaryon.text import printable

Progress = Callable[[str, float], None]
"""Called with the stage at work, and the share of the slide that is done."""


def describe(slide: Slide) -> SlideRecord:
    path = printable(slide.path.resolve())
    return SlideRecord(path=path, digest=slide.digest, width=slide.width, height=slide.height, mpp=slide.mpp)


class Pipeline:
    """Stages in order, with their models loaded. Raises PluginError or ModelError."""

    def __init__(
        self, stages: Mapping[str, Stage], load: Callable[[str], Model], scheduler: Scheduler
    ) -> None:
        self._sources = in_order(stages)
        self._stages = {name: stages[name] for name in self._sources}
        self._models = {model: load(model) for stage in stages.values() for model in stage.models}
        self._scheduler = scheduler

    def check(self, slide: Slide) -> None:
        """Raise ResolutionError if the slide is too coarse for one of the models."""
        for name, model in sorted(self._models.items(), key=lambda item: item[1].spec.mpp):
            slide.require(model.spec.mpp, f"the {name} model")

    def run(self, slide: Slide, result: Result, progress: Progress) -> None:
        """Bring `result` up to date. Raises SlideError, or OSError if it cannot be written."""
        record = self._reconcile(slide, result)
        waiting = {name: stage for name, stage in self._stages.items() if not record.stages[name].finished}
        total, done = sum(stage.effort for stage in waiting.values()), 0.0
        for name, stage in waiting.items():

            def report(share: float, name: str = name, stage: Stage = stage, done: float = done) -> None:
                progress(name, (done + share * stage.effort) / total)

            report(0)
            started = time.monotonic()
            self._run_stage(name, slide, result, record.stages[name].fingerprint, report)
            ended = {"finished": datetime.now(UTC), "seconds": round(time.monotonic() - started, 3)}
            record.stages[name] = record.stages[name].model_copy(update=ended)
            result.save_record(record)
            result.remove([f"{journal.FOLDER}/{name}"])
            done += stage.effort
        result.remove([journal.FOLDER])
        result.tidy()

    def _run_stage(
        self, name: str, slide: Slide, result: Result, fingerprint: str, report: Callable[[float], None]
    ) -> None:
        stage = self._stages[name]
        models = {model: self._models[model] for model in stage.models}

        def open_journal(number: int) -> journal.Journal:
            return journal.Journal(result.path / journal.FOLDER / name / str(number), fingerprint)

        try:
            stage.run(
                SlideContext(slide, result, models, stage.block_px, self._scheduler, open_journal, report)
            )
        finally:
            for model in models.values():
                model.rest()
        for layer in (*stage.writes, *stage.extras()):
            if not (result.path / layer.path).exists():
                raise PluginError(f"the stage {name!r} did not write {layer.name!r}")

    def _reconcile(self, slide: Slide, result: Result) -> RunRecord:
        """Keep the work that still holds, and delete the rest before any new work starts."""
        record = result.record()
        wanted = self._wanted(slide)
        stale = {
            name: old
            for name, old in record.stages.items()
            if name in wanted and old.fingerprint != wanted[name].fingerprint
        }
        # Marked first and deleted second: a kill in between must not leave a finished stage without layers.
        record.stages |= {
            name: old.model_copy(update={"finished": None, "fingerprint": ""}) for name, old in stale.items()
        }
        result.save_record(record)
        for name, old in stale.items():
            result.remove([f"{journal.FOLDER}/{name}", *old.layers])
        for name, new in wanted.items():
            if name in stale or name not in record.stages:
                record.stages[name] = new
            elif not self._is_whole(record.stages[name], new, result):
                layers = sorted({*record.stages[name].layers, *new.layers})
                result.remove([f"{journal.FOLDER}/{name}"])
                record.stages[name] = new.model_copy(update={"layers": layers})
        record.slide = describe(slide)
        result.save_record(record)
        return record

    @staticmethod
    def _is_whole(old: StageRecord, new: StageRecord, result: Result) -> bool:
        """False if a layer is newly asked for, or was deleted after the stage finished."""
        present = [path for path in old.layers if not old.finished or (result.path / path).exists()]
        return set(new.layers) <= set(present)

    def _wanted(self, slide: Slide) -> dict[str, StageRecord]:
        records: dict[str, StageRecord] = {}
        for name, stage in self._stages.items():
            versions = {model: self._models[model].version for model in stage.models}
            models = {key: ModelRecord(version=v.version, digest=v.digest) for key, v in versions.items()}
            upstream = [records[source].fingerprint for source in self._sources[name]]
            digests = [model.digest for model in models.values()]
            inputs = [
                slide.digest,
                slide.mpp,
                name,
                stage.revision,
                stage.model_dump_json(),
                digests,
                upstream,
            ]
            records[name] = StageRecord(
                fingerprint=xxhash.xxh3_128_hexdigest(repr(inputs).encode()),
                settings=stage.model_dump(mode="json"),
                models=models,
                software=version("polykaryon"),
                layers=[layer.path for layer in (*stage.writes, *stage.extras())],
            )
        return records
