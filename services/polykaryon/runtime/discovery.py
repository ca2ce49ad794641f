"""Find the installed stages."""

from collections.abc import Mapping
from importlib.metadata import EntryPoint, entry_points

from polykaryon.errors import PluginError
from polykaryon.runtime.stage import Stage
from polykaryon.store.catalog import SCORE

GROUP = "polykaryon.stages"


def stage_names() -> list[str]:
    """Raises PluginError if two packages claim one name."""
    names = sorted(point.name for point in entry_points(group=GROUP))
    if twice := [name for name in names if names.count(name) > 1]:
        raise PluginError(f"two installed packages both provide the stage {twice[0]!r}")
    return names


def stage_class(name: str) -> type[Stage]:
    """Import one stage, and no other. Raises PluginError."""
    if name not in stage_names():
        raise PluginError(f"no stage named {name!r} is installed; there are {', '.join(stage_names())}")
    point: EntryPoint = entry_points(group=GROUP)[name]
    try:
        kind = point.load()
    except Exception as error:
        raise PluginError(f"the stage {name!r} cannot be loaded: {error}") from error
    if not (isinstance(kind, type) and issubclass(kind, Stage)):
        raise PluginError(f"the stage {name!r} is not a subclass of polykaryon.plugin.Stage")
    return kind


def configured(kind: type[Stage], settings: Mapping[str, object]) -> Stage:
    """Make a stage with those of `settings` that it has. None stands for the default."""
    own = settings.keys() & kind.model_fields
    if SCORE not in kind.writes:
        # A plugin's own setting may happen to have such a name.
        own -= {"cutoff", "field_mm2"}
    return kind.model_validate({key: settings[key] for key in own if settings[key] is not None})


def installed_stages(**settings: object) -> dict[str, Stage]:
    return {name: configured(stage_class(name), settings) for name in stage_names()}
