"""Write one layer of ordinary images, each on its own pixel grid, with the stages that `score` runs."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import tifffile

from polykaryon.arrays import Array
from polykaryon.embedded.layers import layer_pipeline, on_own_grid
from polykaryon.errors import explain
from polykaryon.geometry import Box
from polykaryon.inference.embedded import load_model
from polykaryon.inference.repository import SHIPPED
from polykaryon.reports.output import OutputFolder
from polykaryon.runtime.pipeline import Pipeline, Progress
from polykaryon.slides import Slide, open_slide
from polykaryon.store import catalog
from polykaryon.store.layers import Mask
from polykaryon.store.rasters import StoredRaster
from polykaryon.store.result import Result
from polykaryon.text import key_of

log = logging.getLogger(__name__)

LAYERS = {
    "nuclei": catalog.NUCLEUS_INSTANCES,
    "epithelium": catalog.EPITHELIUM,
    "tumor": catalog.TUMOR,
    "multinucleated": catalog.MULTINUCLEATED_INSTANCES,
}
_TIFF_TILE_PX = 1024


@dataclass(frozen=True)
class Segmented:
    image: Path
    written: Path | None = None
    reason: str | None = None
    """Why nothing was written."""


def segment_images(
    images: Sequence[Path],
    layer: str,
    output: OutputFolder,
    *,
    mpp: float | None = None,
    workers: int | None = None,
    repository: Path = SHIPPED,
    progress: Callable[[int, str, float], None] = lambda *_: None,
) -> Iterator[Segmented]:
    """Write `<stem>.<layer>.tif` for each image in turn. One that fails does not stop the rest."""
    pipeline = layer_pipeline([LAYERS[layer]], partial(load_model, repository=repository), workers)
    for position, path in enumerate(images):
        try:
            with open_slide(path, mpp) as slide:
                outcome = Segmented(
                    path, _segment(slide, layer, pipeline, output, partial(progress, position))
                )
        except Exception as error:
            log.debug("image %d failed", position + 1, exc_info=True)
            outcome = Segmented(path, reason=explain(error))
        yield outcome


def _segment(slide: Slide, layer: str, pipeline: Pipeline, output: OutputFolder, progress: Progress) -> Path:
    pipeline.check(slide)
    mark = f"Polykaryon {layer} of {key_of(str(slide.path.resolve()))}"
    with output.scratch(mark) as scratch:
        result = Result(scratch / "result")
        pipeline.run(slide, result, progress)
        written = scratch / "layer.tif"
        _write_tiff(written, slide, result.raster(LAYERS[layer]), LAYERS[layer], mark)
        with output.lock():
            return written.replace(output.tiff_name_for(slide.path, f".{layer}.tif", mark))


def _write_tiff(path: Path, slide: Slide, raster: StoredRaster, layer: Mask, mark: str) -> None:
    numbers = np.arange(len(layer.classes) + 1) if layer.classes else _instance_numbers(raster)
    dtype = np.promote_types(np.min_scalar_type(len(numbers)), np.uint8 if layer.classes else np.uint16)

    def tiles() -> Iterator[Array]:
        for tile in Box(0, 0, slide.width, slide.height, 1).split(_TIFF_TILE_PX):
            yield np.searchsorted(numbers, on_own_grid(raster, slide, tile)).astype(dtype)

    tifffile.imwrite(
        path,
        tiles(),
        shape=(slide.height, slide.width),
        dtype=dtype,
        tile=(_TIFF_TILE_PX, _TIFF_TILE_PX),
        compression="zlib",
        compressionargs={"level": 1},
        resolution=(1e4 / slide.mpp[0], 1e4 / slide.mpp[1]),
        resolutionunit="centimeter",
        description=mark,
        metadata=None,
    )


def _instance_numbers(raster: StoredRaster) -> Array:
    """Return the stored numbers in order, 0 first. Their positions are the numbers that users get."""
    found = [np.unique(raster.read(box)) for box in raster.extent.split(_TIFF_TILE_PX)]
    return np.unique(np.concatenate([np.zeros(1, np.uint64), *found]))
