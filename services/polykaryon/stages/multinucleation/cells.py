"""Turn a block's nuclei and calls into what is stored: rows for its own cells, and masks."""

from collections.abc import Sequence

import cv2
import numpy as np

from polykaryon.plugin import Array, Block, StoredRaster
from polykaryon.stages.multinucleation.giant_cells import Call
from polykaryon.stages.multinucleation.nuclei import Nuclei

_MULTINUCLEATED = 2
_LONGEST_NUCLEUS_PX = 96
_NEIGHBOURS = np.ones((3, 3), np.uint8)


class Cells:
    """A cell is one nucleus, or one multinucleated cell with all its nuclei. Its centre is in tissue."""

    def __init__(self, block: Block, nuclei: Nuclei, calls: Sequence[Call], tissue: StoredRaster) -> None:
        self._block, self._nuclei = block, nuclei
        centres = np.concatenate([nuclei.centres, _centres(calls)])
        self._in_tissue, called = np.split(tissue.at(block.to_microns(centres)) > 0, [len(nuclei.centres)])
        calls = [call for call, in_tissue in zip(calls, called, strict=True) if in_tissue]
        self._giants = [call for call in calls if call.accepted]
        self._misses = [call for call in calls if not call.accepted]
        self._single = self._in_tissue.copy()
        for giant in self._giants:
            self._single[giant.nuclei - 1] = False

    def rows(self) -> dict[str, Array]:
        nuclei = self._nuclei
        ones = np.ones(len(nuclei.centres))
        single = self._owned(
            *(column[self._single] for column in (nuclei.centres, nuclei.areas, ones, nuclei.confidences))
        )
        giant = self._call_rows(self._giants)
        rows = {name: np.concatenate([single[name], giant[name]]) for name in single}
        return rows | {"multinucleated": np.arange(len(rows["x"])) >= len(single["x"])}

    def near_misses(self) -> dict[str, Array]:
        return self._call_rows(self._misses)

    def mask(self) -> Array:
        """Return the paper's three classes, with a gap wherever two cells of one class touch."""
        labels = self._nuclei.labels
        # Of two touching nuclei, the lower number gives way.
        mask: Array = ((cv2.dilate(labels, _NEIGHBOURS) == labels) & (labels > 0)).view(np.uint8)
        # Few nuclei are dropped, so clearing around each beats a look-up of every pixel.
        for dropped in np.flatnonzero(~self._single):
            x, y = self._nuclei.centres[dropped].astype(int)
            reach = min(int(self._nuclei.areas[dropped]) // 2 + 1, _LONGEST_NUCLEUS_PX)
            around = np.s_[max(y - reach, 0) : y + reach + 1, max(x - reach, 0) : x + reach + 1]
            mask[around][labels[around] == dropped + 1] = 0
        for giant in sorted(self._giants, key=lambda call: call.centre):
            window = mask[giant.window]
            window[cv2.dilate(giant.body.astype(np.uint8), _NEIGHBOURS) > 0] = 0
            window[giant.body] = _MULTINUCLEATED
        return mask

    def nucleus_instances(self) -> Array:
        numbers = np.pad(self._numbers(self._nuclei.centres) * self._in_tissue, (1, 0))
        instances: Array = numbers[self._nuclei.labels.astype(np.int32)]
        return instances

    def multinucleated_instances(self) -> Array:
        instances = np.zeros(self._block.box.shape, np.uint64)
        for giant, number in zip(self._giants, self._numbers(_centres(self._giants)), strict=True):
            instances[giant.window][giant.body] = number
        return instances

    def _numbers(self, centres: Array) -> Array:
        """Number cells by where they are on the slide, so that blocks agree on one that they share."""
        box = self._block.box
        x, y = (np.floor(centres) + np.array([box.x, box.y])).clip(0).astype(np.uint64).T
        numbers: Array = (y << 32) + x + 1
        return numbers

    def _call_rows(self, calls: Sequence[Call]) -> dict[str, Array]:
        facts = [(call.body.sum(), len(call.nuclei), call.confidence) for call in calls]
        return self._owned(_centres(calls), *np.reshape(facts, (-1, 3)).T)

    def _owned(self, centres: Array, areas: Array, nuclei: Array, confidences: Array) -> dict[str, Array]:
        block = self._block
        owned = block.owns(centres)
        x, y = block.slide.to_level0(block.to_microns(centres[owned])).T
        return {
            "x": x.astype(np.float32),
            "y": y.astype(np.float32),
            "area_um2": (areas[owned] * block.box.mpp**2).astype(np.float32),
            "nuclei": nuclei[owned].astype(np.uint16),
            "confidence": confidences[owned].astype(np.float32),
        }


def _centres(calls: Sequence[Call]) -> Array:
    return np.reshape([call.centre for call in calls], (-1, 2))
