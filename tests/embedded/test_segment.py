import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from polykaryon.embedded.segment import segment_images
from polykaryon.reports.output import OutputFolder
from polykaryon.store import catalog
from polykaryon.store.result import Result
from running import score


def segment(image, layer, out, mpp=None):
    (outcome,) = segment_images([image], layer, OutputFolder(out), mpp=mpp)
    return outcome


@pytest.fixture(scope="module")
def cells(drawn_slide, tmp_path_factory):
    return Result(score(drawn_slide, tmp_path_factory.mktemp("out")).result).table(catalog.CELLS)


def test_nuclei_are_those_that_score_counts_and_keep_one_number_across_blocks(drawn_slide, cells, tmp_path):
    labels = tifffile.imread(segment(drawn_slide, "nuclei", tmp_path).written)
    assert np.array_equal(np.unique(labels), np.arange(labels.max() + 1))
    assert labels.max() == pytest.approx(sum(cells["nuclei"].to_pylist()), rel=0.002)
    left, right = labels[:, 2047], labels[:, 2048]
    crossing = (left > 0) & (right > 0)
    assert crossing.sum() > 100
    assert (left == right)[crossing].mean() > 0.98


def test_multinucleated_cells_are_those_that_score_finds(drawn_slide, cells, tmp_path):
    labels = tifffile.imread(segment(drawn_slide, "multinucleated", tmp_path).written)
    giants = [row for row in cells.to_pylist() if row["multinucleated"]]
    assert giants
    assert sorted(labels[int(row["y"]), int(row["x"])] for row in giants) == list(range(1, labels.max() + 1))


@pytest.mark.parametrize("mpp", [0.25, 0.37, 0.5])
def test_a_layer_lies_on_the_images_own_grid(drawing, mpp, tmp_path):
    pixels = cv2.resize(drawing.pixels[800:1101, 900:1333], None, fx=0.5 / mpp, fy=0.5 / mpp)
    Image.fromarray(pixels).save(tmp_path / "image.png")
    written = segment(tmp_path / "image.png", "nuclei", tmp_path, mpp).written
    labels = tifffile.imread(written)
    assert (written.name, labels.shape) == ("image.nuclei.tif", pixels.shape[:2])
    assert (labels[pixels[..., 0] < 110] > 0).mean() > 0.9
    assert (labels[pixels[..., 0] > 180] > 0).mean() < 0.05


def test_a_layer_needs_only_the_resolution_of_its_own_model(drawing, tmp_path):
    Image.fromarray(drawing.pixels).reduce(4).save(tmp_path / "coarse.jpg", quality=95)
    mask = tifffile.imread(segment(tmp_path / "coarse.jpg", "epithelium", tmp_path, 2.0).written)
    assert (mask.shape, set(np.unique(mask))) == ((512, 768), {0, 1})
    assert "too coarse" in segment(tmp_path / "coarse.jpg", "nuclei", tmp_path, 2.0).reason


def test_images_with_one_stem_get_a_file_each_and_a_rerun_gets_its_own(write_small, tmp_path):
    images = [write_small(tmp_path / "a" / "x.svs"), write_small(tmp_path / "b" / "x.svs", left=1800)]
    names = [segment(image, "tumor", tmp_path).written.name for image in (*images, images[0])]
    assert names == ["x.tumor.tif", "x-2.tumor.tif", "x.tumor.tif"]
