"""What a stage sees of a model, wherever it runs."""

import math
from abc import ABC, abstractmethod

import cv2
import numpy as np

from polykaryon.arrays import Array, Pixels
from polykaryon.geometry import Box
from polykaryon.inference.repository import ModelVersion

_WINDOW_PX = 1280
"""A network's memory grows with its input, so a larger image is run in overlapping parts."""


class Model(ABC):
    """One version of a network. Safe to call from several threads."""

    def __init__(self, version: ModelVersion) -> None:
        self.version = version
        self.spec = version.spec

    @abstractmethod
    def run(self, batch: Array) -> Array:
        """Return the maps for a batch of images, as `ModelSpec` describes both."""

    @abstractmethod
    def rest(self) -> None:
        """Give back working memory until the next call. No call may be in flight."""

    def maps(self, pixels: Pixels) -> dict[str, Array]:
        """Return each channel's map for one image, whose sides are multiples of the stride."""
        whole, step = Box(0, 0, pixels.shape[1], pixels.shape[0], 1), self.spec.output_stride
        maps = np.empty((len(self.spec.channels), whole.height // step, whole.width // step), np.uint8)
        context_px = math.ceil(self.spec.context_um / self.spec.mpp)
        for part in whole.split(self._window_px(whole.width), self._window_px(whole.height)):
            seen = part.grown(context_px).aligned(self.spec.stride) & whole
            found = self.run(pixels[None, *seen.within()])[0]
            maps[:, *part.at(step).within()] = found[:, *part.at(step).within(seen.at(step))]
        return dict(zip(self.spec.channels, maps, strict=True))

    def _window_px(self, side: int) -> int:
        stride = self.spec.stride
        return math.ceil(side / math.ceil(side / _WINDOW_PX) / stride) * stride

    def segment(self, pixels: Pixels) -> Array:
        """Return, for each pixel, whether the first channel is above its threshold."""
        channel = self.spec.channels[0]
        height, width = pixels.shape[:2]
        smooth: Array = cv2.resize(self.maps(pixels)[channel], (width, height))
        return smooth > self.level(channel)

    def level(self, threshold: str) -> int:
        """Return a named threshold on the maps' scale."""
        return int(self.spec.thresholds[threshold] * 255)
