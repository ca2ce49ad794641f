import numpy as np
import pyarrow.parquet as pq
import pytest
import zarr
from ome_zarr_models.v05.image import Image
from ome_zarr_models.v05.image_label import ImageLabel

from polykaryon.geometry import Box
from polykaryon.slides import open_slide
from polykaryon.store import catalog
from polykaryon.store.layers import Mask
from polykaryon.store.rasters import create_raster
from polykaryon.store.result import Result
from running import score


@pytest.fixture(scope="module")
def scored(drawn_slide, tmp_path_factory):
    return score(drawn_slide, tmp_path_factory.mktemp("out"), keep_tiles=True)


def test_the_result_is_valid_ome_zarr(scored):
    root = zarr.open_group(scored.result, mode="r")
    labels = Image.from_zarr(root).labels.ome_attributes.labels
    assert labels == ["cell_mask", "epithelium", "excluded", "tissue", "tumor"]
    for name in labels:
        assert ImageLabel.from_zarr(root[f"labels/{name}"]).ome_attributes.version == "0.5"
    assert Image.from_zarr(root["tiles"]).ome_attributes.version == "0.5"


def test_kept_tiles_are_the_slides_pixels(scored, drawn_slide):
    with open_slide(drawn_slide) as slide:
        expected = slide.read(Box(900, 800, 400, 300, 0.5))
    tiles = zarr.open_array(f"{scored.result}/tiles/0", mode="r")
    assert (np.moveaxis(tiles[:, 800:1100, 900:1300], 0, -1) == expected).all()


def test_the_cell_table_has_a_row_for_each_cell_counted(scored):
    cells = pq.read_table(f"{scored.result}/tables/cells.parquet").to_pydict()
    assert len(cells["x"]) == scored.counts.cells
    assert sum(cells["epithelial"]) == scored.counts.epithelial_cells
    assert {n >= 3 for n, giant in zip(cells["nuclei"], cells["multinucleated"], strict=True) if giant} == {
        True
    }


def test_each_cell_lies_on_its_class_in_the_mask(scored):
    result = Result(scored.result)
    cells = result.table(catalog.CELLS)
    classes = result.raster(catalog.CELL_MASK).at(np.column_stack([cells["x"], cells["y"]]) * 0.5)
    giant = cells["multinucleated"].to_numpy()
    assert (classes[giant] == 2).all()
    assert (classes[~giant] == 1).mean() > 0.99


def test_a_mask_reads_at_any_resolution_and_as_zero_past_its_edge(tmp_path):
    layer = Mask("mask", ("a", "b", "c"))
    create_raster(Result(tmp_path).folder, layer, Box(0, 0, 2, 2, 4), 256)
    raster = Result(tmp_path).raster(layer)
    raster.write(Box(0, 0, 2, 2, 4), np.array([[1, 2], [3, 1]]))
    assert raster.read(Box(-1, 1, 6, 2, 2)).tolist() == [[0, 1, 1, 2, 2, 0], [0, 3, 3, 1, 1, 0]]
    assert raster.at(np.array([[7.9, 0], [8, 0], [-0.1, 0]])).tolist() == [2, 0, 0]


def test_a_record_cannot_have_files_outside_the_result_deleted(tmp_path):
    (tmp_path / "result").mkdir()
    (tmp_path / "other").touch()
    Result(tmp_path / "result").remove(["../other", str(tmp_path / "other"), "."])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["other", "result"]
