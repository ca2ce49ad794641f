"""Judge the epithelium or the tumour model against masks, outlines and cells."""

from collections import Counter
from functools import partial

import cv2
import numpy as np

from polykaryon.arrays import Array
from polykaryon.store.catalog import EPITHELIUM, TUMOR
from polykaryon.store.layers import Mask
from polykaryon.training.data.fields import Field
from polykaryon.training.data.kinds import Kind
from polykaryon.training.data.shapes import outlines
from polykaryon.training.evaluation.figures import PIXEL_F1, Measure, Sums
from polykaryon.training.evaluation.judges import Judge, Mistake, Prediction, Verdict, square_around
from polykaryon.training.evaluation.matching import count_pixels
from polykaryon.training.tasks.regions import ANSWERS, answers, glass, truth

_FINEST_MPP = 2
_SHOWN_UM = 400
_KINDS = {Kind.BENIGN: "benign epithelium", Kind.OTHER: "other tissue"}


def judge(layer: Mask, field: Field, prediction: Prediction) -> Verdict:
    # A slide's own grid would take a hundred times the memory, and tell no more.
    own_grid = field.image.mask or field.box.mpp >= _FINEST_MPP
    box = field.box if own_grid else field.frame(_FINEST_MPP)
    raster = prediction.result.raster(layer)
    predicted = (prediction.layer(layer, box) if own_grid else raster.read(box)) > 0
    kinds, blank = truth(field, box), glass(prediction.slide.read(box), box.mpp)
    if not field.image.mask:
        # A drawn outline takes in clefts and glass, of which it means to say nothing.
        kinds[blank] = Kind.UNSURE
    true, known = (values[..., 0] > 0 for values in answers(kinds, [layer.name]))
    counts: Counter[str] = Counter()
    for kind, name in _KINDS.items():
        counts[name] = int((area := (kinds == kind) & ~blank).sum())
        counts[f"{name} marked"] = int((area & predicted).sum())
    cells = [s for s in field.shapes if s.is_point and s.kind in ANSWERS[layer.name] and field.owns(s.centre)]
    marked = raster.at(np.reshape([cell.centre for cell in cells], (-1, 2))) > 0
    for cell, inside in zip(cells, marked, strict=True):
        answer = ANSWERS[layer.name][cell.kind]
        counts.update({f"cells {answer}": 1, f"cells {answer} right": int(inside == answer)})
    wrong = (predicted != true) & known
    severity = float(wrong.sum()) * box.mpp**2
    verdict = Verdict(dict(counts) | count_pixels(predicted, true, known))
    if severity:
        window = (round(_SHOWN_UM / 2 / box.mpp),) * 2
        density = cv2.blur(wrong.astype(np.float32), window, borderType=cv2.BORDER_CONSTANT)
        centre = (np.add(cv2.minMaxLoc(density)[3], (box.x, box.y)) + 0.5) * box.mpp
        what = f"{layer.name} {'false' if (wrong & predicted).sum() > wrong.sum() / 2 else 'missed'}"
        rings = outlines(true, box), outlines(predicted, box)
        verdict.mistakes.append(Mistake(field, what, severity, square_around(centre, _SHOWN_UM), *rings))
    return verdict


def _balanced_accuracy(c: Sums) -> tuple[Array, Array]:
    inside, outside = c["cells 1"], c["cells 0"]
    return c["cells 1 right"] * outside + c["cells 0 right"] * inside, 2 * inside * outside


def _marked(name: str, c: Sums) -> tuple[Array, Array]:
    return c[f"{name} marked"], c[name]


_MEASURES = (
    PIXEL_F1,
    # Where only the positives are labelled, this is all that can be said.
    Measure(
        "pixel recall",
        lambda c: (c["px found"], (c["px found"] + c["px missed"]) * (c["px negative"] + c["px false"] == 0)),
    ),
    Measure("balanced accuracy on cells", _balanced_accuracy),
    *(Measure(f"share of {name} marked", partial(_marked, name)) for name in _KINDS.values()),
)
JUDGES = {
    layer.name: Judge((layer,), 1280, _MEASURES, partial(judge, layer)) for layer in (EPITHELIUM, TUMOR)
}
