"""Put stages in order, and take a slide through them."""

from collections.abc import Callable, Mapping
from functools import partial
from graphlib import CycleError, TopologicalSorter

from polykaryon.errors import PluginError
from polykaryon.inference.model import Model
from polykaryon.runtime.runner import Description, LocalStage, StageRunner
from polykaryon.runtime.scheduler import Scheduler
from polykaryon.runtime.stage import Stage
from polykaryon.slides import Slide
from polykaryon.store import journal
from polykaryon.store.catalog import SCORE
from polykaryon.store.cutoff import Threshold
from polykaryon.store.method import method_key
from polykaryon.store.result import Result

Progress = Callable[[str, float], None]
"""Called with the stage at work, and the share of the slide that is done."""


class Pipeline:
    """Raises PluginError if the stages do not fit together, and CohortError if a cutoff does not fit them."""

    def __init__(self, stages: Mapping[str, StageRunner]) -> None:
        order = in_order({name: stage.description for name, stage in stages.items()})
        self._stages = {name: stages[name] for name in order}
        self.methods: dict[str, str] = {}
        """What each stage's record will give as its method."""
        self.method: str | None = None
        """That of the score."""
        self.cutoff: Threshold | None = None
        writers: dict[str, str] = {}
        for name in order:
            said = stages[name].description
            sources = {writers[layer] for layer in said.reads}
            self.methods[name] = method_key(said.own_method, (self.methods[source] for source in sources))
            writers |= dict.fromkeys(said.writes, name)
            if SCORE.name in said.writes:
                self.method, self.cutoff = self.methods[name], said.cutoff
            if said.cutoff:
                said.cutoff.require(self.methods[name], None)

    @classmethod
    def in_process(
        cls, stages: Mapping[str, Stage], load: Callable[[str], Model], scheduler: Scheduler
    ) -> "Pipeline":
        return cls({name: LocalStage(name, stage, load, scheduler) for name, stage in stages.items()})

    def check(self, slide: Slide) -> None:
        """Raise ResolutionError, for the most demanding model, if the slide is too coarse."""
        descriptions = [stage.description for stage in self._stages.values() if stage.description.model_mpps]
        for description in sorted(descriptions, key=lambda stage: min(stage.model_mpps.values())):
            description.check(slide)

    def run(self, slide: Slide, result: Result, progress: Progress) -> None:
        """Bring `result` up to date. Raises what a stage raises."""
        total = sum(stage.description.effort for stage in self._stages.values())

        def report(name: str, before: float, effort: float, share: float) -> None:
            progress(name, (before + share * effort) / total)

        done = 0.0
        for name, stage in self._stages.items():
            progress(name, done / total)
            stage.run(slide, result, partial(report, name, done, stage.description.effort))
            done += stage.description.effort
        result.remove([journal.FOLDER])
        result.tidy()


def in_order(stages: Mapping[str, Description]) -> list[str]:
    """Return the names, with every writer before its readers.

    Raises PluginError unless each layer that is read has exactly one writer, and there is no cycle.
    """
    writers: dict[str, str] = {}
    for name in sorted(stages):
        for layer in stages[name].writes:
            if writers.setdefault(layer, name) != name:
                raise PluginError(f"the stages {writers[layer]!r} and {name!r} both write {layer!r}")
    sources = {}
    for name in sorted(stages):
        if missing := [layer for layer in stages[name].reads if layer not in writers]:
            raise PluginError(f"the stage {name!r} reads {missing[0]!r}, which no stage writes")
        sources[name] = sorted({writers[layer] for layer in stages[name].reads})
    try:
        return list(TopologicalSorter(sources).static_order())
    except CycleError as error:
        raise PluginError(f"stages wait for each other: {' → '.join(error.args[1])}") from error
