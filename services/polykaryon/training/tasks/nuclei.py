"""The nuclei model predicts each nucleus, and its core: the part that is deep inside."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from scipy import ndimage

from polykaryon.arrays import Array, Labels
from polykaryon.geometry import Box
from polykaryon.training.data.fields import Field
from polykaryon.training.data.kinds import Kind
from polykaryon.training.samples import Sample, read_field

CHANNELS = ("nucleus", "core")
_HALO_UM = 16
_FINER = 2
"""Outlines are drawn finer than the model sees them, and averaged into soft targets."""


def truth(field: Field, box: Box) -> tuple[Labels, Array]:
    """Return the nuclei by number, and which pixels are labelled at all."""
    labels, known = field.read_mask(box), field.searched(box)
    if len(np.unique(labels)) == 2:
        labels, _ = ndimage.label(labels)
    for number, shape in enumerate(field.shapes, labels.max() + 1):
        if shape.kind is Kind.NUCLEUS:
            shape.fill(labels, box, number)
        elif shape.kind is Kind.UNSURE:
            known &= ~shape.mask(box)
    return labels, known


def samples(fields: Sequence[Field], mpp: float) -> Iterator[tuple[Field, Sample]]:
    for field in fields:
        box = field.frame(mpp, _HALO_UM)
        labels, known = truth(field, box.at(mpp / _FINER))
        target, weight = targets(labels, mpp / _FINER)
        target, weight = (
            cv2.resize(fine, box.shape[::-1], interpolation=cv2.INTER_AREA)
            for fine in (target, weight * known[..., None])
        )
        yield field, Sample(read_field(field, box), target, weight)


def targets(labels: Labels, mpp: float) -> tuple[Array, Array]:
    """Return the two maps, and their weights."""
    depth = np.zeros(labels.shape, np.float32)
    for number, window in enumerate(ndimage.find_objects(labels), 1):
        if window is not None:
            inside = np.pad(labels[window] == number, 1).astype(np.uint8)
            distance = cv2.distanceTransform(inside, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[1:-1, 1:-1]
            depth[window] += distance / distance.max()
    target = np.dstack([labels > 0, np.clip(depth * 2.5 - 0.5, 0, 1)]).astype(np.float32)
    # Whether two nuclei merge is decided in the few pixels between them, so those count more.
    reach = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(1 / mpp) + 1,) * 2)
    numbers = labels.astype(np.float32)
    between = cv2.dilate(numbers, reach) > cv2.erode(np.where(labels > 0, numbers, np.inf), reach)
    return target, np.dstack([np.ones_like(depth), 1.5 + 1.5 * between]).astype(np.float32)
