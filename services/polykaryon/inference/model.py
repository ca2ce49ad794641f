"""What a stage sees of a model, wherever it runs."""

from abc import ABC, abstractmethod

import cv2

from polykaryon.arrays import Array, Pixels
from polykaryon.inference.repository import ModelVersion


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
        """Return each channel's map for one image."""
        return dict(zip(self.spec.channels, self.run(pixels[None])[0], strict=True))

    def segment(self, pixels: Pixels) -> Array:
        """Return, for each pixel, whether the first channel is above its threshold."""
        channel = self.spec.channels[0]
        height, width = pixels.shape[:2]
        smooth: Array = cv2.resize(self.maps(pixels)[channel], (width, height))
        return smooth > self.level(channel)

    def level(self, threshold: str) -> int:
        """Return a named threshold on the maps' scale."""
        return int(self.spec.thresholds[threshold] * 255)
