import re
import shutil
import subprocess
import sys
from pathlib import Path


def test_the_sdks_example_runs(stack, slide, tmp_path):
    example = re.search(
        r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs" / "api.md").read_text(), re.DOTALL
    )[1]
    (tmp_path / "site").symlink_to(stack.folder)
    shutil.copy(slide, tmp_path / "slide.svs")
    assert "MuNI1: 0.00" in subprocess.check_output([sys.executable, "-c", example], cwd=tmp_path, text=True)
    assert (tmp_path / "S27-0042" / "overview.png").exists()
