"""The runtime, with stages that find the black dots on a white image."""

import json
import shutil

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image

from polykaryon.errors import PluginError, SlideError, StoreError
from polykaryon.inference.embedded import load_model
from polykaryon.inference.repository import SHIPPED
from polykaryon.plugin import Box, Mask, Stage, Table
from polykaryon.runtime.pipeline import Pipeline
from polykaryon.runtime.scheduler import LocalScheduler
from polykaryon.slides import open_slide
from polykaryon.store.result import Result

DARK = Mask("dark", ("dark",))
DOTS = Table("dots", pa.schema([("x", pa.float64()), ("y", pa.float64())]))
COPY = Table("copy", DOTS.schema)
calls = []
breaks = set()


class Dots(Stage, frozen=True):
    writes = (DARK, DOTS)
    below: int = 128

    def run(self, slide):
        slide.map_blocks(self.find, mpp=1, halo_um=10, into=self.writes, everywhere=True)

    def find(self, block):
        if (block.owned.x, block.owned.y) in breaks:
            raise OSError("broken")
        calls.append((block.owned.x, block.owned.y))
        dark = block.pixels[..., 0] < self.below
        points = np.argwhere(dark)[:, ::-1] + 0.5
        x, y = block.to_microns(points[block.owns(points)]).T
        return {DARK: dark, DOTS: {"x": x, "y": y}}


class Copy(Stage, frozen=True):
    reads = (DOTS,)
    writes = (COPY,)
    models = ("tumor",)

    def run(self, slide):
        calls.append("copy")
        slide.result.write_table(COPY, slide.result.parts(DOTS))


@pytest.fixture
def dots():
    dots = np.random.default_rng(0).random((600, 700)) < 0.01
    dots[255:257, 255:257] = True
    return dots


@pytest.fixture
def run(dots, tmp_path):
    Image.fromarray(np.where(dots, 100, 255).astype(np.uint8)).save(tmp_path / "dots.png")
    breaks.clear()

    def run(workers=1, repository=SHIPPED, stages=None, **settings):
        calls.clear()
        stages = stages or {"dots": Dots(**{"block_px": 256} | settings), "copy": Copy()}
        pipeline = Pipeline.in_process(
            stages, lambda name: load_model(name, repository), LocalScheduler(workers)
        )
        with open_slide(tmp_path / "dots.png", 1.0) as slide:
            result = Result(tmp_path / "result")
            pipeline.run(slide, result, lambda *_: None)
        return result

    return run


def found(result):
    return sorted((int(row["y"]), int(row["x"])) for row in result.table(COPY).to_pylist())


@pytest.mark.parametrize(("block_px", "workers"), [(256, 1), (256, 4), (512, 2), (1024, 2)])
def test_each_dot_is_found_once_whatever_the_grid(run, dots, block_px, workers):
    result = run(workers, block_px=block_px)
    assert found(result) == list(map(tuple, np.argwhere(dots)))
    assert (result.raster(DARK).read(Box(0, 0, 700, 600, 1)) == dots).all()


def test_a_rerun_does_only_the_blocks_that_were_not_finished(run, dots):
    breaks.add((256, 256))
    with pytest.raises(OSError, match="broken"):
        run()
    before = list(calls)
    breaks.clear()
    result = run()
    assert before
    assert sorted(before + calls[:-1]) == [(x, y) for x in (0, 256, 512) for y in (0, 256, 512)]
    assert len(found(result)) == dots.sum()


def test_blocks_finished_under_other_settings_are_not_reused(run):
    breaks.add((256, 256))
    with pytest.raises(OSError, match="broken"):
        run()
    breaks.clear()
    result = run(below=50)
    assert found(result) == []
    assert not result.raster(DARK).read(Box(0, 0, 700, 600, 1)).any()


def test_a_finished_result_is_not_redone(run):
    run()
    run()
    assert calls == []


def test_a_new_setting_redoes_its_stage_and_those_that_read_from_it(run):
    run()
    assert found(run(below=50)) == []
    assert calls[-1] == "copy"


def test_a_new_model_redoes_only_the_stages_that_depend_on_it(run, tmp_path):
    run()
    newer = shutil.copytree(SHIPPED / "tumor" / "1", tmp_path / "models" / "tumor" / "2")
    spec = json.loads((newer / "spec.json").read_text())
    (newer / "spec.json").write_text(json.dumps(spec | {"context_um": 1}))
    result = run(repository=tmp_path / "models")
    assert calls == ["copy"]
    assert result.record().stages["copy"].models["tumor"].version == 2


def test_a_deleted_layer_is_written_again(run, dots):
    (run().folder.path / DOTS.path).unlink()
    assert run().table(DOTS).num_rows == dots.sum()


def test_a_stage_that_skips_a_layer_is_not_recorded_as_finished(run, tmp_path):
    class Idle(Stage, frozen=True):
        writes = (DOTS,)

        def run(self, slide):
            pass

    with pytest.raises(PluginError, match="'idle' did not write 'dots'"):
        run(stages={"idle": Idle()})
    assert not Result(tmp_path / "result").record().stages["idle"].finished


def test_a_result_from_a_later_release_is_left_alone(run):
    record = run().folder.path / "run.json"
    later = json.dumps(json.loads(record.read_text()) | {"format_version": 2})
    record.write_text(later)
    with pytest.raises(StoreError, match="later Polykaryon"):
        run()
    assert record.read_text() == later


def test_what_an_uninstalled_stage_made_is_kept_until_its_input_changes(run):
    copy = run().folder.path / COPY.path
    run(stages={"dots": Dots(block_px=256)})
    assert copy.exists()
    assert list(run(stages={"dots": Dots(below=50)}).record().stages) == ["dots"]
    assert not copy.exists()


def test_a_slide_that_is_written_to_while_it_is_read_gets_no_result(run):
    class Meddling(Dots, frozen=True):
        def run(self, slide):
            super().run(slide)
            with slide.slide.path.open("ab") as file:
                file.write(b"more")

    with pytest.raises(SlideError, match="changed while"):
        run(stages={"dots": Meddling()})


def test_a_joined_block_finds_each_dot_once(run, dots):
    result = run(block_px=512)
    assert len(calls) == 5
    dots[560:], dots[:, 560:] = False, False
    Image.fromarray(np.where(dots, 100, 255).astype(np.uint8)[:560, :560]).save(
        result.folder.path.with_name("dots.png")
    )
    result = run(block_px=512)
    assert (calls, found(result)) == ([(0, 0), "copy"], list(map(tuple, np.argwhere(dots))))
    assert (result.raster(DARK).read(Box(0, 0, 700, 600, 1)) == dots).all()
