import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import servers
from running import json_lines, missing, polykaryon

POISON = '''
import os
from polykaryon.plugin import Mask, Stage, catalog

class Poison(Stage, frozen=True):
    """Ends the worker that takes a block of a slide named poison, as a crash in a decoder would."""

    reads = (catalog.TILE_GRID,)
    writes = (Mask("poison", ("poison",)),)

    def run(self, slide):
        slide.map_blocks(self.work, mpp=8, into=self.writes)

    def work(self, block):
        if "poison" in block.slide.path.name:
            os._exit(1)
        return {self.writes[0]: block.pixels[..., 0] == 0}
'''


@pytest.fixture(scope="session")
def environment(tmp_path_factory):
    """With the example plugin installed, and one that crashes."""
    plugins = tmp_path_factory.mktemp("plugins")
    example = Path(__file__).parents[2] / "examples" / "lymphocytes"
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", plugins, example], check=True
    )
    (plugins / "poison.py").write_text(POISON)
    (package := plugins / "poison-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: poison\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[polykaryon.stages]\npoison = poison:Poison\n")
    return {**os.environ, **servers.s3_environment(), "PYTHONPATH": str(plugins)}


@pytest.fixture(scope="session")
def stack(environment, tmp_path_factory):
    if sys.platform != "linux" or sys.version_info >= (3, 13):
        missing("Linux and Python 3.11 or 3.12, for Triton")
    folder = tmp_path_factory.mktemp("stack")
    (folder / "slides").mkdir()
    with servers.up(folder / "up", folder / "slides", environment) as running:
        yield running


@pytest.fixture(scope="session")
def client(stack):
    with servers.connect(stack.profile) as connected:
        yield connected


@pytest.fixture(scope="session")
def slide(stack, drawn_slide):
    return Path(shutil.copy(drawn_slide, stack.slides / "Jane-Doe.svs"))


@pytest.fixture(scope="session")
def embedded(slide, environment, tmp_path_factory):
    """What the slide gives in one process, in the small blocks that leave time for a kill."""
    options = ["-o", tmp_path_factory.mktemp("embedded"), "--json", "--block-size", 256]
    return json_lines(polykaryon("score", slide, *options, env=environment).stdout)[0]
