"""Train the nuclei model, export it, and measure it on held-out patients."""

import logging
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import tifffile
from scipy import ndimage

from polykaryon.arrays import Array, Labels
from polykaryon.embedded.segment import segment_images
from polykaryon.errors import SlideError
from polykaryon.inference.repository import ModelSpec
from polykaryon.reports.output import OutputFolder
from polykaryon.training import command
from polykaryon.training.export import export
from polykaryon.training.metrics import Tally, match_instances
from polykaryon.training.networks import UNet, lean_encoder
from polykaryon.training.samples import Crops, Sample, read_labels, read_rgb, rescale
from polykaryon.training.trainer import Schedule, fit

log = logging.getLogger("polykaryon.training")

SPEC = ModelSpec(
    mpp=0.5,
    stride=16,
    output_stride=1,
    context_um=32,
    channels=("nucleus", "core"),
    thresholds={"nucleus": 0.35, "core": 0.45, "core_um2": 1.25},
)
# The short second run keeps a 20× scan, whose JPEG is coarser beside a nucleus, from counting fewer.
SCHEDULES = {
    "nuclei": Schedule(steps=60_000, batch=8),
    "nuclei-steady": Schedule(steps=4000, batch=8, learning_rate=6e-4, seed=1, steadiness=8),
}

# One MoNuSeg image is one patient. Each list spans several organs.
TEST = (
    *("TCGA-21-5784", "TCGA-A7-A13F", "TCGA-B0-5710", "TCGA-G9-6348", "TCGA-DK-A2I6", "TCGA-RD-A8N9"),
    *("03_", "07_", "10_"),
)
_SHARES = {"monuseg": 3.0, "consep": 0.5, "tnbc": 0.35}


@dataclass(frozen=True)
class Annotated:
    image: Path

    @property
    def mpp(self) -> float:
        return 0.5 if self.image.name.startswith("TCGA-HE-71") else 0.25

    @property
    def labels(self) -> Labels:
        return read_labels(self.image.parents[1] / "labels" / f"{self.image.stem}.png")


def annotated(data: Path, dataset: str) -> list[Annotated]:
    return [Annotated(path) for path in sorted((data / "nuclei" / dataset / "images").glob("*.jpg"))]


def training_samples(data: Path) -> Iterator[Sample]:
    for dataset, share in _SHARES.items():
        for item in annotated(data, dataset):
            if not item.image.name.startswith(TEST):
                layers = (read_rgb(item.image), *targets(item.labels, item.mpp))
                pixels, target, weight = (rescale(layer, item.mpp / SPEC.mpp) for layer in layers)
                yield Sample(pixels, target, weight, share)


def targets(labels: Labels, mpp: float) -> tuple[Array, Array]:
    """Return the foreground and core maps, and their weights."""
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


def network() -> UNet:
    return UNet(lean_encoder([16, 48, 64, 96], [0, 1, 2, 2]), [1, 1, 1], len(SPEC.channels), subpixels=2)


def measure(data: Path, dataset: str, repository: Path) -> Tally:
    """Compare what `segment` writes for the test patients with their annotation."""
    items = [item for item in annotated(data, dataset) if item.image.name.startswith(TEST)]
    tally = Tally()
    with tempfile.TemporaryDirectory() as scratch:
        output = OutputFolder(Path(scratch))
        for item in items:
            (found,) = segment_images([item.image], "nuclei", output, mpp=item.mpp, repository=repository)
            if found.written is None:
                raise SlideError(f"{item.image}: {found.reason}")
            tally += match_instances(tifffile.imread(found.written), item.labels)
    return tally


def main() -> None:
    folders = command.start(__doc__)
    crops = Crops(list(training_samples(folders.data)), side=112, max_zoom=1.3, stain_strength=0.85)
    trained = network()
    for name, schedule in SCHEDULES.items():
        fit(trained, crops, schedule, folders.checkpoints / f"{name}.pt")
    export(trained, SPEC, crops, folders.repository / "nuclei")
    for dataset in "monuseg", "tnbc":
        tally = measure(folders.data, dataset, folders.repository)
        figures = tally.f1, tally.panoptic_quality, tally.predicted / tally.true - 1, tally.true
        log.info("%s: F1 %.3f, panoptic quality %.3f, count error %+.3f, of %d nuclei", dataset, *figures)


if __name__ == "__main__":
    main()
