"""Slides and runs that share an output folder."""

import csv
import shutil
import subprocess
from pathlib import Path

import pytest

from polykaryon.embedded.score import score_slides
from polykaryon.errors import StoreError
from polykaryon.reports.output import OutputFolder
from polykaryon.store.result import Result
from running import COMMAND, json_lines, score
from slide_files import corrupt_tile
from slide_formats import write_dicom


def rows(out):
    with (out / "scores.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_two_slides_with_one_name_get_a_result_each_and_keep_it(write_small, tmp_path):
    slides = [write_small(tmp_path / "a" / "slide.svs"), write_small(tmp_path / "b" / "slide.svs", left=1800)]
    first = [score(slide, tmp_path / "out") for slide in slides]
    assert [Path(outcome.result).name for outcome in first] == ["slide.zarr", "slide-2.zarr"]
    assert first[0].picture != first[1].picture
    assert [score(slide, tmp_path / "out") for slide in reversed(slides)] == first[::-1]
    assert [int(row["cells"]) for row in rows(tmp_path / "out")] == [
        outcome.counts.cells for outcome in first
    ]


def test_another_slide_at_the_same_path_does_not_replace_the_first(write_small, tmp_path):
    outcomes = [score(write_small(tmp_path / "slide.svs", left), tmp_path / "out") for left in (900, 1800)]
    assert outcomes[0].counts != outcomes[1].counts
    assert len(rows(tmp_path / "out")) == 2


def test_a_moved_slide_keeps_its_result(write_small, tmp_path):
    first = score(write_small(tmp_path / "a" / "slide.svs"), tmp_path / "out")
    stages = Result(first.result).record().stages
    second = score((tmp_path / "a").rename(tmp_path / "b") / "slide.svs", tmp_path / "out")
    assert second.result == first.result
    assert Result(second.result).record().stages == stages


def test_a_mended_slide_takes_the_place_of_its_failure(write_small, tmp_path):
    slide = write_small(tmp_path / "slide.svs")
    corrupt_tile(slide, 300, 300)
    assert score(slide, tmp_path / "out").status == "failed"
    assert rows(tmp_path / "out")[0]["cells"] == ""
    mended = score(write_small(slide), tmp_path / "out")
    assert Path(mended.result).name == "slide.zarr"
    assert [row["cells"] for row in rows(tmp_path / "out")] == [str(mended.counts.cells)]


def test_a_folder_that_is_not_ours_is_left_alone(write_small, tmp_path):
    (tmp_path / "slide.zarr").mkdir()
    assert Path(score(write_small(tmp_path / "slide.svs"), tmp_path).result).name == "slide-2.zarr"
    assert list((tmp_path / "slide.zarr").iterdir()) == []


def test_tiles_can_be_added_later_and_are_then_kept(write_small, tmp_path):
    slide = write_small(tmp_path / "slide.svs")
    result = Result(score(slide, tmp_path).result)
    cells_found = result.record().stages["multinucleation"]
    assert not (result.folder.path / "tiles").exists()
    score(slide, tmp_path, keep_tiles=True)
    score(slide, tmp_path)
    assert (result.folder.path / "tiles" / "0" / "c").exists()
    assert result.record().stages["multinucleation"] == cells_found


def test_runs_at_the_same_time_lose_nothing(write_small, drawn_slide, tmp_path):
    own = [write_small(tmp_path / str(left) / "slide.svs", left) for left in (600, 1200, 1800)]
    options = ["-o", tmp_path / "out", "--json"]
    runs = [
        subprocess.Popen([COMMAND, "score", drawn_slide, slide, *options], stdout=subprocess.PIPE)
        for slide in own
    ]
    printed = [json_lines(run.communicate()[0]) for run in runs]
    assert [run.returncode for run in runs] == [0, 0, 0]
    assert printed[0][0] == printed[1][0] == printed[2][0]
    expected = {Path(line["result"]).name: line["counts"]["cells"] for lines in printed for line in lines}
    assert len(expected) == 4
    assert {row["result"]: int(row["cells"]) for row in rows(tmp_path / "out")} == expected


def test_a_name_stays_text_in_a_spreadsheet(write_small, tmp_path):
    score(write_small(tmp_path / '=1+1,"é".svs'), tmp_path / "out")
    (row,) = rows(tmp_path / "out")
    assert (row["slide"], row["result"]) == ('\'=1+1,"é".svs', '\'=1+1,"é".zarr')


def test_a_deleted_result_leaves_the_table(write_small, tmp_path):
    shutil.rmtree(score(write_small(tmp_path / "old.svs"), tmp_path / "out").result)
    score(write_small(tmp_path / "new.svs"), tmp_path / "out")
    assert [row["slide"] for row in rows(tmp_path / "out")] == ["new.svs"]


def test_tiles_that_were_half_written_are_never_taken_for_whole(drawn_slide, tmp_path):
    def interrupt(*_):
        if list(tmp_path.glob("drawn.zarr/tiles/0/c/*/*/*")):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        score(drawn_slide, tmp_path, keep_tiles=True, workers=1, progress=interrupt)
    score(drawn_slide, tmp_path)
    assert not (tmp_path / "drawn.zarr" / "tiles").exists()


def test_an_interrupted_rescoring_leaves_no_old_index_on_show(write_small, tmp_path):
    def interrupt(_, stage, share):
        if stage == "counting":
            raise KeyboardInterrupt

    first = score(slide := write_small(tmp_path / "slide.svs"), tmp_path / "out")
    with pytest.raises(KeyboardInterrupt):
        score(slide, tmp_path / "out", block_px=256, progress=interrupt)
    assert (rows(tmp_path / "out"), Path(first.picture).exists()) == ([], False)


def test_the_table_holds_at_each_moment_of_a_run(write_small, tmp_path):
    slides, out = [write_small(tmp_path / f"{name}.svs") for name in "abc"], tmp_path / "out"

    def shown():
        return "".join(row["slide"][0] for row in rows(out) if row["status"] != "failed")

    assert all(outcome.slide[0] in shown() for outcome in score_slides(slides, OutputFolder(out), workers=2))
    slides[1].write_bytes(b"spoiled")
    seen = set()

    def watch(position, stage, _):
        if stage == "counting":
            seen.add((position, "abc"[position] in shown()))

    for outcome in score_slides(slides, OutputFolder(out), workers=1, block_px=256, progress=watch):
        assert (outcome.slide[0] in shown()) == (outcome.status != "failed")
    assert seen == {(0, False), (2, False)}


def test_the_table_has_no_contradiction_and_no_old_typing_error(write_small, tmp_path):
    score(tmp_path / "mistyped.svs", tmp_path / "out")
    assert [row["status"] for row in rows(tmp_path / "out")] == ["failed"]
    first = score(slide := write_small(tmp_path / "slide.svs"), tmp_path / "out")
    (tmp_path / "out" / ".polykaryon" / "._stray.json").write_bytes(bytes(10))
    slide.write_bytes(b"spoiled")
    score(slide, tmp_path / "out")
    assert [(row["slide"], row["status"]) for row in rows(tmp_path / "out")] == [("slide.svs", "failed")]
    assert (Path(first.result) / "score.json").exists()


def test_a_dicom_series_has_one_result_whichever_files_are_named(drawing, tmp_path):
    write_dicom(tmp_path / "a.dcm", drawing.pixels[700:956, 900:1156], 0.5)
    results = [score(file, tmp_path / "out").result for file in tmp_path.glob("*.dcm")]
    assert (len(results) > 1, len(set(results)), len(rows(tmp_path / "out"))) == (True, 1, 1)


def test_a_users_own_files_are_not_replaced(write_small, tmp_path):
    (tmp_path / "slide.overview.png").write_text("mine")
    (tmp_path / "scores.csv").write_text("mine")
    with pytest.raises(StoreError, match=r"scores\.csv is not from a run"):
        score(write_small(tmp_path / "slide.svs"), tmp_path)
    (tmp_path / "scores.csv").unlink()
    assert Path(score(tmp_path / "slide.svs", tmp_path).picture).name == "slide-2.overview.png"


def test_a_damaged_table_is_named_and_made_again_once_deleted(write_small, tmp_path):
    first = score(slide := write_small(tmp_path / "名前\u3000é.svs"), tmp_path)
    (table := tmp_path / "名前\u3000é.zarr" / "tables" / "cells.parquet").write_bytes(b"damaged")
    assert score(slide, tmp_path).reason == f"{table} is damaged; delete it to have it made again"
    table.unlink()
    assert score(slide, tmp_path) == first
