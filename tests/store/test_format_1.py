"""`format_1` is what version 0.1.0 left of a drawn slide and a broken one, with the picture shrunk.

It is frozen: never make it again with later code.
"""

import csv
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from polykaryon.errors import StoreError
from polykaryon.gateway.database import Database
from polykaryon.gateway.jobs import Jobs
from polykaryon.reports.output import OutputFolder
from polykaryon.store import catalog
from polykaryon.store.result import Result
from polykaryon.text import key_of
from polykaryon_client import JobState
from running import score

FROZEN = Path(__file__).with_name("format_1")


@pytest.fixture
def out(tmp_path):
    return shutil.copytree(FROZEN / "out", tmp_path / "out")


def rows(out):
    with (out / "scores.csv").open(newline="") as file:
        return {row["slide"]: row for row in csv.DictReader(file)}


def test_a_result_opens_whole(out):
    result = Result(out / "drawn.zarr")
    scored = result.document(catalog.SCORE)
    assert (scored.counts.cells, scored.muni.muni1.value) == (1705, 1 / 1333)
    assert (scored.hotspot, scored.method, scored.excluded_mm2) == (None, None, None)
    assert result.document(catalog.QUALITY).tissue_mm2 == 0.4096
    assert all(stage.finished for stage in result.record().stages.values())
    assert sum(result.table(catalog.CELLS)["epithelial"].to_pylist()) == 1333
    assert sum(result.table(catalog.TILE_COUNTS)["cells"].to_pylist()) == 1705
    tables = catalog.TILE_GRID, catalog.DETECTIONS, catalog.NEAR_MISSES, catalog.HEATMAP
    assert [result.table(table).num_rows for table in tables] == [9, 1705, 0, 9]
    masks = {catalog.TISSUE: 1, catalog.EPITHELIUM: 1, catalog.TUMOR: 1, catalog.CELL_MASK: 2}
    for layer, most in masks.items():
        assert (raster := result.raster(layer)).read(raster.extent).max() == most
    assert (overview := result.raster(catalog.OVERVIEW)).read(overview.extent).shape == (80, 80, 3)


def test_the_table_keeps_every_old_cell(out):
    with OutputFolder(out).tabled():
        pass
    assert rows(FROZEN / "out")["drawn.svs"].items() <= rows(out)["drawn.svs"].items()
    assert (rows(out)["drawn.svs"]["hotspot"], rows(out)["drawn.svs"]["method"]) == ("", "")


def test_scoring_into_it_gives_what_a_new_folder_does(out, tmp_path):
    again, new = (score(FROZEN / "slides" / "drawn.svs", folder) for folder in (out, tmp_path / "new"))
    assert Path(again.result) == out / "drawn.zarr"
    assert (again.status, again.counts, again.method) == ("scored", new.counts, new.method)
    assert rows(out)["drawn.svs"] == rows(tmp_path / "new")["drawn.svs"]


@pytest.mark.parametrize(
    "spoil", [lambda row: row[:20], lambda row: json.dumps(json.loads(row) | {"format_version": 2})]
)
def test_a_row_that_cannot_be_read_is_named_and_kept(out, spoil):
    row = out / ".polykaryon" / f"{key_of('drawn.zarr')}.json"
    row.write_text(spoiled := spoil(row.read_text()))
    with pytest.raises(StoreError, match=f"lacks 1 of its rows: .*{row.name}"), OutputFolder(out).tabled():
        pass
    assert row.read_text() == spoiled


def test_a_job_opens_whole(tmp_path):
    with closing(sqlite3.connect(tmp_path / "jobs.sqlite")) as connection:
        connection.executescript((FROZEN / "jobs.sql").read_text())
    (database := Database(str(tmp_path / "jobs.sqlite"))).migrate()
    job = Jobs(database, 10).get("b527494cf55a492988a05239311738c7")
    assert (job.state, job.order.identifiers.accession) == (JobState.JOB_STATE_SUCCEEDED, "S27-0042")
    assert (job.result.counts.cells, job.result.muni.muni1.value, len(job.result.models)) == (
        1705,
        1 / 1333,
        5,
    )
    assert not any(map(job.result.HasField, ("hotspot", "risk", "excluded_mm2")))
