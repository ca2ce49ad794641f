import pytest

from polykaryon.errors import PluginError
from polykaryon.plugin import Mask, Stage
from polykaryon.runtime.discovery import in_order, installed_stages


def stage(inputs="", outputs=""):
    class Made(Stage, frozen=True):
        reads = tuple(map(Mask, inputs))
        writes = tuple(map(Mask, outputs))

        def run(self, slide):
            raise AssertionError("only ordered, never run")

    return Made()


def test_the_built_in_stages_are_found_and_ordered_by_their_layers():
    order = list(in_order(installed_stages()))
    assert order[0] == "tiling"
    assert set(order[1:4]) == {"epithelium", "tumor", "multinucleation"}
    assert order[4:] == ["counting", "scoring"]


def test_a_setting_reaches_the_stages_that_have_it():
    stages = installed_stages(block_px=512, keep_tiles=True)
    assert {stage.block_px for stage in stages.values()} == {512}
    assert stages["tiling"].keep_tiles


@pytest.mark.parametrize(
    ("stages", "message"),
    [
        ({"one": stage("x")}, "'one' reads 'x', which no stage writes"),
        ({"one": stage("", "x"), "two": stage("", "x")}, "'one' and 'two' both write 'x'"),
        ({"one": stage("y", "x"), "two": stage("x", "y")}, "wait for each other"),
    ],
)
def test_stages_that_do_not_fit_are_refused_by_name(stages, message):
    with pytest.raises(PluginError, match=message):
        in_order(stages)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("odd = no_such_module:Stage", "'odd' cannot be loaded"),
        ("odd = pathlib:Path", "'odd' is not a subclass"),
        ("tumor = polykaryon.stages.epithelium:Epithelium", "both provide the stage 'tumor'"),
    ],
)
def test_a_broken_plugin_is_named(entry, message, tmp_path, monkeypatch):
    package = tmp_path / "odd-1.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: odd\nVersion: 1\n")
    (package / "entry_points.txt").write_text(f"[polykaryon.stages]\n{entry}\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(PluginError, match=message):
        installed_stages()
