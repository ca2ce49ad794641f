"""A wheel and a git URL each install outside the checkout, and run the main job."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from running import missing

CHECKOUT = Path(__file__).parents[1]


def wheel(folder):
    subprocess.run(
        [sys.executable, "-m", "build", "--outdir", folder, CHECKOUT], check=True, capture_output=True
    )
    return next(folder.glob("*.whl"))


def git_url(_):
    if not (shutil.which("git") and (CHECKOUT / ".git").exists()):
        missing("git, and a checkout")
    return f"git+{CHECKOUT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_a_plain_install_runs_the_demo(source, tmp_path):
    programs = tmp_path / "venv" / "bin"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", programs.parent], check=True)
    install = ["--python", programs / "python", "install", "--quiet", "--no-compile", source(tmp_path)]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    assert not list(programs.parent.glob("lib/*/site-packages/torch"))
    assert "1 scored" in subprocess.check_output([programs / "polykaryon", "demo"], cwd=tmp_path, text=True)
    shutil.rmtree(programs.parent)
