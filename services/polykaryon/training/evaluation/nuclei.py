"""Judge the nuclei model against outlined nuclei."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from polykaryon.arrays import Array, Labels
from polykaryon.store.catalog import NUCLEUS_INSTANCES
from polykaryon.training.data.fields import Field
from polykaryon.training.data.shapes import outlines
from polykaryon.training.evaluation.figures import PIXEL_F1, Measure
from polykaryon.training.evaluation.judges import Judge, Mistake, Prediction, Verdict, square_around
from polykaryon.training.evaluation.matching import count_pixels, pair_instances
from polykaryon.training.tasks.nuclei import truth

_SHOWN_UM, _SHOWN = 40, 2


def judge(field: Field, prediction: Prediction) -> Verdict:
    true, known = truth(field, field.box)
    numbers = prediction.layer(NUCLEUS_INSTANCES, field.box) * known
    true, predicted = true * known, np.searchsorted(np.union1d(numbers, np.zeros(1, numbers.dtype)), numbers)
    pairing = pair_instances(predicted, true)
    pairs, false, missed = len(pairing.overlaps), len(pairing.false), len(pairing.missed)
    counts = count_pixels(predicted > 0, true > 0, known) | {
        "pairs": pairs,
        "overlap": float(pairing.overlaps.sum()),
        "predicted": pairs + false,
        "true": pairs + missed,
        "miscount": abs(false - missed),
    }
    mistakes = [
        *_largest(field, "false", predicted, pairing.false, true, predicted),
        *_largest(field, "missed", true, pairing.missed, true, predicted),
    ]
    return Verdict(counts, mistakes)


def _largest(field: Field, what: str, labels: Labels, numbers: Array, *both: Labels) -> Iterator[Mistake]:
    areas = np.bincount(labels.ravel())
    for number in sorted(numbers, key=lambda number: -areas[number])[:_SHOWN]:
        centre = np.add(ndimage.center_of_mass(labels == number)[::-1], (field.box.x, field.box.y))
        square = square_around(centre * field.box.mpp, _SHOWN_UM)
        box = square.at(field.box.mpp) & field.box
        parts = [each[box.within(field.box)] for each in both]
        rings = [[ring for n in np.unique(p[p > 0]) for ring in outlines(p == n, box)] for p in parts]
        yield Mistake(field, what, areas[number] * box.mpp**2, square, *rings)


JUDGE = Judge(
    layers=(NUCLEUS_INSTANCES,),
    tile_um=1024,
    measures=(
        Measure("detection F1", lambda c: (2 * c["pairs"], c["predicted"] + c["true"])),
        Measure("panoptic quality", lambda c: (2 * c["overlap"], c["predicted"] + c["true"])),
        Measure("count error", lambda c: (c["predicted"] - c["true"], c["true"])),
        Measure("count error, absolute by image", lambda c: (c["miscount"], c["true"])),
        PIXEL_F1,
    ),
    judge=judge,
)
