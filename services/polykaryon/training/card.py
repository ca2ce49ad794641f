"""A model's card: what it is, what it saw, and how it did."""

import re
from collections.abc import Iterable, Iterator, Sequence

from polykaryon.text import printable
from polykaryon.training.data.fields import Field
from polykaryon.training.data.splits import Split
from polykaryon.training.evaluation.figures import Figure
from polykaryon.training.export import MAX_DRIFT
from polykaryon.training.learner import Learner
from polykaryon.training.recipe import Phase, Recipe
from polykaryon.training.trainer import History


def write_card(
    name: str,
    learner: Learner,
    recipe: Recipe,
    command: str,
    fields: Sequence[Field],
    drift: float,
    figures: Sequence[Figure],
) -> str:
    """Return Markdown. It names no patient and no file."""
    spec = learner.specs[name]
    thresholds = ", ".join(f"`{key}` {value:g}" for key, value in spec.thresholds.items())
    phases = zip(learner.plan.phase, learner.histories, strict=True)
    parts = [
        f"# `{name}`",
        recipe.card.summary.strip(),
        f"A `{learner.shape.kind}` network at {spec.mpp:g} µm/px, from {learner.origin.words}. Thresholds: "
        f"{thresholds}.\nIn int8 its answers differ from the float network's by {drift:.3f} on average, "
        f"where {MAX_DRIFT} is allowed.",
        f"```sh\n{command}\n```",
        _table(
            ("steps", "crops a step", "training loss", "validation loss", "notes"),
            (_phase(*pair) for pair in phases),
        ),
        "## Data",
        "Patients in each split. Where a data set names none, each image counts as one.",
        _table(("set", *Split, "credit", "licence"), _data(recipe, fields)),
        _overlap(fields),
        "## Figures",
        "On the test split, through the pipeline with the int8 model, with 95% intervals."
        if figures
        else "**Nothing was held out for a test, so it has not been measured.**",
        _table(
            ("set", "measure", "value", "of"), ((f.data_set, f.measure, f.text, f.basis) for f in figures)
        ),
        "## Limits" if recipe.card.limits else "",
        recipe.card.limits.strip(),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _phase(phase: Phase, history: History) -> Sequence[str]:
    checks = history.validation
    kept = min(checks if phase.patience else checks[-1:], default=0)
    notes = {
        "stopped early": history.step < phase.steps,
        "never improved, and was undone": history.is_undone(phase),
        "mined mistakes": phase.mine,
        "steadiness loss": phase.steadiness,
        "adversarial loss": phase.adversarial or phase.feature_matching,
    }
    return (
        f"{history.step:,}",
        f"{phase.batch} of {phase.side} px",
        f"{history.loss:.4f}",
        f"{checks[0]:.4f} → {kept:.4f}" if checks else "",
        ", ".join(note for note, applies in notes.items() if applies),
    )


def _data(recipe: Recipe, fields: Sequence[Field]) -> Iterator[Sequence[str]]:
    for data_set in recipe.data:
        own = [field for field in fields if field.image.data_set is data_set]
        used = list(Split) if data_set.share else [Split.TEST]
        counts = (
            len({f.image.patient for f in own if f.split is split and split in used}) for split in Split
        )
        yield data_set.name, *(str(count or "") for count in counts), data_set.credit, data_set.licence


def _overlap(fields: Sequence[Field]) -> str:
    trained, tested = (
        {field.image.patient for field in fields if field.split is split}
        for split in (Split.TRAINING, Split.TEST)
    )
    if both := trained & tested:
        return f"**{len(both)} test patients are tested on other regions of slides that were trained on.**"
    return ""


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(map(_as_text, row))} |" for row in rows]
    return "\n".join([f"| {' | '.join(header)} |", "|---" * len(header) + "|", *lines]) if lines else ""


def _as_text(cell: str) -> str:
    return re.sub(r"([|<>\[*`\\])", r"\\\1", printable(cell))
