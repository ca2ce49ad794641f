"""Judge the nuclei model against outlined nuclei."""

from dataclasses import replace

import numpy as np

from polykaryon.arrays import Array, Labels
from polykaryon.geometry import Box
from polykaryon.store.catalog import NUCLEUS_INSTANCES
from polykaryon.training.data.fields import Field
from polykaryon.training.data.shapes import outlines
from polykaryon.training.evaluation.figures import PIXEL_F1, Measure
from polykaryon.training.evaluation.judges import Judge, Mistake, Prediction, Verdict, square_around
from polykaryon.training.evaluation.matching import count_pixels, pair_instances
from polykaryon.training.tasks.nuclei import truth

_HALO_UM, _SHOWN_UM, _SHOWN = 32, 40, 2


def judge(field: Field, prediction: Prediction) -> Verdict:
    """A nucleus on the field's edge is seen whole, and counts where its centre is."""
    wide = replace(field, box=field.frame(field.box.mpp, _HALO_UM))
    true, known = truth(wide, wide.box)
    numbers = prediction.layer(NUCLEUS_INSTANCES, wide.box) * known
    true, predicted = true * known, np.searchsorted(np.union1d(numbers, np.zeros(1, numbers.dtype)), numbers)
    pairing = pair_instances(predicted, true)
    (true_centres, true_areas), (centres, areas) = _places(true, wide.box), _places(predicted, wide.box)
    overlaps = pairing.overlaps[field.owns_each(true_centres[pairing.paired])]
    false = pairing.false[field.owns_each(centres[pairing.false])]
    missed = pairing.missed[field.owns_each(true_centres[pairing.missed])]
    counts = count_pixels(predicted > 0, true > 0, known & field.searched(wide.box)) | {
        "pairs": len(overlaps),
        "overlap": float(overlaps.sum()),
        "predicted": len(overlaps) + len(false),
        "true": len(overlaps) + len(missed),
        "miscount": abs(len(false) - len(missed)),
    }
    kinds = ("false", centres[false], areas[false]), ("missed", true_centres[missed], true_areas[missed])
    mistakes = [
        _mistake(wide, what, places[index], sizes[index], true, predicted)
        for what, places, sizes in kinds
        for index in np.argsort(-sizes)[:_SHOWN]
    ]
    return Verdict(counts, mistakes)


def _places(labels: Labels, box: Box) -> tuple[Array, Array]:
    """Return each number's centre in microns, and its area in µm²."""
    y, x = np.nonzero(labels)
    areas, *sums = (
        np.bincount(labels[y, x], weights) for weights in (None, x + box.x + 0.5, y + box.y + 0.5)
    )
    return np.column_stack(sums) / areas.clip(1)[:, None] * box.mpp, areas * box.mpp**2


def _mistake(field: Field, what: str, centre: Array, area: float, *both: Labels) -> Mistake:
    square = square_around(centre, _SHOWN_UM)
    box = square.at(field.box.mpp) & field.box
    parts = [labels[box.within(field.box)] for labels in both]
    rings = [[ring for n in np.unique(part[part > 0]) for ring in outlines(part == n, box)] for part in parts]
    return Mistake(field, what, area, square, *rings)


JUDGE = Judge(
    layers=(NUCLEUS_INSTANCES,),
    tile_um=1024,
    measures=(
        Measure("detection F1", lambda c: (2 * c["pairs"], c["predicted"] + c["true"])),
        Measure("panoptic quality", lambda c: (2 * c["overlap"], c["predicted"] + c["true"])),
        Measure("count error", lambda c: (c["predicted"] - c["true"], c["true"])),
        Measure("count error, absolute", lambda c: (c["miscount"], c["true"])),
        PIXEL_F1,
    ),
    judge=judge,
)
