"""Find the installed stages, and put them in order."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from importlib.metadata import entry_points

from polykaryon.errors import PluginError
from polykaryon.runtime.stage import Stage

GROUP = "polykaryon.stages"


def installed_stages(**settings: object) -> dict[str, Stage]:
    """Make each installed stage, with those of `settings` that it has. Raises PluginError."""
    stages: dict[str, Stage] = {}
    for point in entry_points(group=GROUP):
        if point.name in stages:
            raise PluginError(f"two installed packages both provide the stage {point.name!r}")
        try:
            kind = point.load()
        except Exception as error:
            raise PluginError(f"the stage {point.name!r} cannot be loaded: {error}") from error
        if not (isinstance(kind, type) and issubclass(kind, Stage)):
            raise PluginError(f"the stage {point.name!r} is not a subclass of polykaryon.plugin.Stage")
        stages[point.name] = kind.model_validate(
            {key: settings[key] for key in settings.keys() & kind.model_fields}
        )
    return stages


def in_order(stages: Mapping[str, Stage]) -> dict[str, list[str]]:
    """Return the stages that each one reads from, with every writer before its readers.

    Raises PluginError unless each layer that is read has exactly one writer, and there is no cycle.
    """
    writers: dict[str, str] = {}
    for name, stage in sorted(stages.items()):
        for layer in (*stage.writes, *stage.extras()):
            if writers.setdefault(layer.name, name) != name:
                raise PluginError(
                    f"the stages {writers[layer.name]!r} and {name!r} both write {layer.name!r}"
                )
    sources = {}
    for name, stage in sorted(stages.items()):
        if missing := [layer.name for layer in stage.reads if layer.name not in writers]:
            raise PluginError(f"the stage {name!r} reads {missing[0]!r}, which no stage writes")
        sources[name] = sorted({writers[layer.name] for layer in stage.reads})
    try:
        return {name: sources[name] for name in TopologicalSorter(sources).static_order()}
    except CycleError as error:
        raise PluginError(f"stages wait for each other: {' → '.join(error.args[1])}") from error
