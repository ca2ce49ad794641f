import pytest

from polykaryon.errors import PluginError
from polykaryon.inference.embedded import load_model
from polykaryon.runtime.discovery import installed_stages
from polykaryon.runtime.pipeline import in_order
from polykaryon.runtime.runner import Description, LocalStage


def stage(reads="", writes=""):
    return Description(tuple(reads), tuple(writes), 1, {})


def test_the_built_in_stages_are_found_and_ordered_by_their_layers():
    order = in_order(
        {
            name: LocalStage(name, stage, load_model, None).description
            for name, stage in installed_stages().items()
        }
    )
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
