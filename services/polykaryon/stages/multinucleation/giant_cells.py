"""Find the cells that have three or more nuclei in one cytoplasm.

A cheap model marks candidates everywhere, at half the resolution. A careful one then looks at a
crop of each, and outlines the cells in it. Candidates are the connected parts of one map and a
cell stays inside its candidate, so cells never overlap and none has to be ranked against another.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby, islice
from operator import attrgetter

import cv2
import numpy as np

from polykaryon.arrays import Array, Pixels
from polykaryon.inference.model import Model
from polykaryon.inference.repository import ModelSpec
from polykaryon.stages.multinucleation.nuclei import Nuclei

PROPOSER, VERIFIER = "multinucleated_candidates", "multinucleated"
MODELS: tuple[str, ...] = (PROPOSER, VERIFIER)
REACH_UM: float = 64.0
"""The proposer's context, beyond a candidate that extends 32 µm from the call's centre."""

_MIN_NUCLEI = 3
_MPP = 0.5
_MARGIN = 12
"""Pixels of tissue that the verifier sees around a candidate, at least."""
_CROP_SIDES = (96, 120, 144, 168, 192, 216)
"""Few sizes, because a runtime prepares itself anew for each."""
_BATCH = 8
_SCORED = 10
"""How many of a territory's 4 µm squares give the confidence."""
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
class _Candidate:
    """A square to verify. It may overhang the block."""

    left: int
    top: int
    side: int
    territory: Array
    """The part of the square that is this candidate's alone, at the proposer's output stride."""


def unmet_need(name: str, spec: ModelSpec) -> str | None:
    """Return what this stage takes for granted of one of its models, if that is not so."""
    if name == "nuclei" and (spec.mpp, spec.output_stride) != (_MPP, 1):
        return "0.5 µm/px, and an answer for every pixel"
    if name == PROPOSER and ((spec.mpp, spec.output_stride) != (1, 4) or spec.stride > 16):
        return "1 µm/px, an answer for every 4 pixels, and a stride of 16 at most"
    return "0.5, 0.75 or 1 µm/px" if name == VERIFIER and spec.mpp not in (0.5, 0.75, 1) else None


def find_giant_cells(pixels: Pixels, nuclei: Nuclei, models: Mapping[str, Model]) -> list[Call]:
    """Return the multinucleated cells and the near misses in a block at 0.5 µm/px."""
    verifier = models[VERIFIER]
    calls = []
    for candidate, chances in _verify(pixels, _propose(pixels, models[PROPOSER], verifier), verifier):
        for mask, confidence in _outline(chances, candidate.side, verifier):
            x, y, width, height = cv2.boundingRect(mask)
            left, top = candidate.left + x, candidate.top + y
            window = slice(top, top + height), slice(left, left + width)
            body = mask[y : y + height, x : x + width]
            moments = cv2.moments(body)
            centre = (
                left + 0.5 + moments["m10"] / moments["m00"],
                top + 0.5 + moments["m01"] / moments["m00"],
            )
            inside = _nuclei_in(window, body, nuclei)
            accepted = confidence >= verifier.spec.thresholds["accept"] and len(inside) >= _MIN_NUCLEI
            calls.append(Call(centre, window, body > 0, inside, confidence, accepted))
    return calls


def _propose(pixels: Pixels, proposer: Model, verifier: Model) -> Iterator[_Candidate]:
    """Yield the connected parts of the proposer's map that are likely enough to verify."""
    step = round(proposer.spec.output_stride * proposer.spec.mpp / _MPP)
    unit = math.lcm(step, round(verifier.spec.stride * verifier.spec.mpp / _MPP))
    sides = [math.ceil(side / unit) * unit for side in _CROP_SIDES]
    chances = proposer.maps(_shrink(pixels, proposer))["cell"]
    outlined = (chances > proposer.level("outline")).view(np.uint8)
    _, parts, boxes, _ = cv2.connectedComponentsWithStats(outlined, connectivity=4)
    likely_um2 = np.bincount(parts[chances > proposer.level("likely")]) * (step * _MPP) ** 2
    for number in np.flatnonzero(likely_um2 >= proposer.spec.thresholds["likely_um2"]):
        x, y, width, height = boxes[number, :4].tolist()
        needed = max(width, height) * step + 2 * _MARGIN
        side = next((side for side in sides if side >= needed), sides[-1])
        cells = side // step
        left, top = x - (cells - width) // 2, y - (cells - height) // 2
        yield _Candidate(left * step, top * step, side, _square(parts, left, top, cells, (0,)) == number)


def _verify(
    pixels: Pixels, candidates: Iterable[_Candidate], verifier: Model
) -> Iterator[tuple[_Candidate, Array]]:
    """Yield each candidate with the chance of a multinucleated cell on its territory, and 0 around it."""
    thresholds = verifier.spec.thresholds
    for batch in _batches(candidates):
        crops = np.stack([_shrink(_square(pixels, c.left, c.top, c.side, _GLASS), verifier) for c in batch])
        territories = np.stack([candidate.territory for candidate in batch])
        chances = _look(crops, territories, verifier)
        # A second look, from the opposite side, steadies the calls that could go either way.
        doubted = np.array(
            [abs(_confidence(one) - thresholds["accept"]) < thresholds["doubt"] for one in chances]
        )
        if doubted.any():
            turned = np.stack([cv2.flip(crop, -1) for crop in crops[doubted]])
            second = _look(turned, territories[doubted, ::-1, ::-1], verifier)
            chances[doubted] = (chances[doubted] + second[:, ::-1, ::-1]) / 2
        yield from zip(batch, chances, strict=True)


def _batches(candidates: Iterable[_Candidate]) -> Iterator[list[_Candidate]]:
    for _, alike in groupby(sorted(candidates, key=attrgetter("side")), attrgetter("side")):
        while batch := list(islice(alike, _BATCH)):
            yield batch


def _look(crops: Array, territories: Array, verifier: Model) -> Array:
    maps = np.stack([cv2.resize(one[0], territories.shape[1:]) for one in verifier.run(crops)])
    chances: Array = maps * territories / np.float32(255)
    return chances


def _outline(chances: Array, side: int, verifier: Model) -> Iterator[tuple[Array, float]]:
    """Yield each cell's uint8 mask in a candidate's square, and its confidence."""
    thresholds = verifier.spec.thresholds
    count, parts = cv2.connectedComponents((chances > thresholds["outline"]).view(np.uint8), connectivity=4)
    for number in range(1, count):
        part = parts == number
        if (confidence := _confidence(chances[part])) >= thresholds["near_miss"]:
            # Enlarging a mask and cutting it at a half rounds it, and cannot reach into a neighbour.
            smooth = cv2.resize(part * np.uint8(255), (side, side))
            yield (smooth > 136).view(np.uint8), confidence


def _confidence(chances: Array) -> float:
    """Average the highest values over the area of a small giant cell, so that a speck scores low."""
    return float(np.sort(chances, axis=None)[-_SCORED:].sum() / _SCORED)


def _shrink(pixels: Pixels, model: Model) -> Pixels:
    factor = _MPP / model.spec.mpp
    return cv2.resize(pixels, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)


def _square(image: Array, left: int, top: int, side: int, fill: tuple[int, ...]) -> Array:
    inside = image[max(top, 0) : top + side, max(left, 0) : left + side]
    above, before = max(-top, 0), max(-left, 0)
    below, after = side - above - inside.shape[0], side - before - inside.shape[1]
    return cv2.copyMakeBorder(inside, above, below, before, after, cv2.BORDER_CONSTANT, value=fill)


def _nuclei_in(window: tuple[slice, slice], body: Array, nuclei: Nuclei) -> Array:
    (rows, columns), (x, y) = window, nuclei.centres.T
    near = np.flatnonzero((y >= rows.start) & (y < rows.stop))
    near = near[(x[near] >= columns.start) & (x[near] < columns.stop)]
    inside: Array = near[body[y[near].astype(int) - rows.start, x[near].astype(int) - columns.start] > 0]
    return inside + 1
