"""Find the cells that have three or more nuclei in one cytoplasm.

A cheap model marks candidates everywhere, at half the resolution. A careful one then looks at a
crop of each, and outlines the cells in it. Candidates are the connected parts of one map and a
cell stays inside its candidate, so cells never overlap and none has to be ranked against another.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from polykaryon.arrays import Array, Pixels
from polykaryon.inference.model import Model
from polykaryon.stages.multinucleation.nuclei import Nuclei

PROPOSER, VERIFIER = "multinucleated_candidates", "multinucleated"
MODELS: tuple[str, ...] = (PROPOSER, VERIFIER)
REACH_UM: float = 64.0
"""The proposer's context, beyond a candidate that extends 32 µm from the call's centre."""

MIN_NUCLEI = 3
_MPP = 0.5
_MARGIN = 16
"""Pixels of tissue that the verifier sees around a candidate, at least."""
_CROP_SIDES = (96, 128, 160, 192, 224)
"""Few sizes, because a runtime prepares itself anew for each."""
_GLASS = (255, 255, 255)


@dataclass(frozen=True)
class Call:
    centre: tuple[float, float]
    """(x, y) in the block's pixels."""
    window: tuple[slice, slice]
    """Rows and columns of the block."""
    body: Array
    """The cell's mask, shaped like the window."""
    nuclei: Array
    """The label numbers of the nuclei centred in the body. Merged nuclei count as one."""
    confidence: float
    accepted: bool
    """False for a near miss, which is kept for review and counted as ordinary cells."""


@dataclass(frozen=True)
class Candidate:
    """A square to verify. It may overhang the block."""

    left: int
    top: int
    territory: Array
    """The part of the square that is this candidate's alone, at the proposer's output stride."""
    side: int


def find_giant_cells(pixels: Pixels, nuclei: Nuclei, models: Mapping[str, Model]) -> list[Call]:
    """Return the multinucleated cells and the near misses in a block at 0.5 µm/px."""
    verifier = models[VERIFIER]
    calls = []
    for candidate in find_candidates(pixels, models[PROPOSER]):
        chances = verify(pixels, candidate, verifier)
        for body, confidence in _bodies(chances, candidate, verifier):
            window, body = _trim(body, candidate)
            inside = _nuclei_in(window, body, nuclei)
            accepted = confidence >= verifier.spec.thresholds["accept"] and len(inside) >= MIN_NUCLEI
            rows, columns = np.nonzero(body)
            centre = (window[1].start + columns.mean() + 0.5, window[0].start + rows.mean() + 0.5)
            calls.append(Call(centre, window, body, inside, confidence, accepted))
    return calls


def find_candidates(pixels: Pixels, proposer: Model) -> Iterator[Candidate]:
    """Yield the connected parts of the proposer's map that are likely enough to verify."""
    shrink = _MPP / proposer.spec.mpp
    step = round(proposer.spec.output_stride / shrink)
    chances = proposer.maps(cv2.resize(pixels, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA))[
        "cell"
    ]
    _, parts, boxes, _ = cv2.connectedComponentsWithStats(
        (chances > proposer.level("outline")).view(np.uint8), connectivity=4
    )
    for number in np.unique(parts[chances > proposer.level("propose")]):
        x, y, width, height = boxes[number, :4].tolist()
        needed = max(width, height) * step + 2 * _MARGIN
        side = next((side for side in _CROP_SIDES if side >= needed), _CROP_SIDES[-1])
        cells = side // step
        left, top = x - (cells - width) // 2, y - (cells - height) // 2
        yield Candidate(left * step, top * step, _square(parts, left, top, cells, (0,)) == number, side)


def verify(pixels: Pixels, candidate: Candidate, verifier: Model) -> Array:
    """Return the chance of a multinucleated cell across a candidate's square, 0 outside its territory."""
    crop = _square(pixels, candidate.left, candidate.top, candidate.side, _GLASS)
    chances: Array = verifier.maps(crop)["cell"] * candidate.territory / np.float32(255)
    if verifier.spec.thresholds["near_miss"] <= chances.max() < verifier.spec.thresholds["certain"]:
        # A second look, from the opposite side, steadies the calls that could go either way.
        turned = verifier.maps(cv2.flip(crop, -1))["cell"][::-1, ::-1]
        chances = (chances + turned * candidate.territory / np.float32(255)) / 2
    return chances


def _bodies(chances: Array, candidate: Candidate, verifier: Model) -> Iterator[tuple[Array, float]]:
    """Yield each cell's mask in the candidate's square, and its confidence."""
    thresholds = verifier.spec.thresholds
    if chances.max() < thresholds["near_miss"]:
        return
    count, parts = cv2.connectedComponents((chances > thresholds["outline"]).view(np.uint8), connectivity=4)
    for number in range(1, count):
        # The mean of a few values, since the single highest is noisy.
        confidence = float(np.sort(chances[parts == number])[-4:].sum() / 4)
        if confidence >= thresholds["near_miss"]:
            # Smoothing a mask and cutting it at a half rounds it, and cannot reach into a neighbour.
            mask = (parts == number).astype(np.uint8) * 255
            yield cv2.resize(mask, (candidate.side, candidate.side)) > 128, confidence


def _square(image: Array, left: int, top: int, side: int, fill: tuple[int, ...]) -> Array:
    inside = image[max(top, 0) : top + side, max(left, 0) : left + side]
    above, before = max(-top, 0), max(-left, 0)
    below, after = side - above - inside.shape[0], side - before - inside.shape[1]
    return cv2.copyMakeBorder(inside, above, below, before, after, cv2.BORDER_CONSTANT, value=fill)


def _trim(body: Array, candidate: Candidate) -> tuple[tuple[slice, slice], Array]:
    x, y, width, height = cv2.boundingRect(body.view(np.uint8))
    left, top = candidate.left + x, candidate.top + y
    return (slice(top, top + height), slice(left, left + width)), body[y : y + height, x : x + width]


def _nuclei_in(window: tuple[slice, slice], body: Array, nuclei: Nuclei) -> Array:
    touched = np.unique(nuclei.labels[window]).astype(np.int64)
    touched = touched[touched > 0]
    x, y = (nuclei.centres[touched - 1].astype(int) - [window[1].start, window[0].start]).T
    near = (x >= 0) & (x < body.shape[1]) & (y >= 0) & (y < body.shape[0])
    inside: Array = touched[near][body[y[near], x[near]]]
    return inside
