import os
import re
import subprocess
from pathlib import Path

from running import COMMAND

ROOT = Path(__file__).parents[3]


def test_the_manuals_commands_recover_the_planted_effect(tmp_path, study):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    script = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / "cohort.md").read_text(), re.DOTALL))
    environment = os.environ | {"PATH": f"{COMMAND.parent}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=environment, check=True)

    out = tmp_path / "out" / "simulated"
    assert [(row["patient"], row["slides"]) for row in study.read(out / "drawn" / "patients.csv")] == [
        ("A", "2"),
        ("B", "1"),
    ]
    report = out / "scores" / "report"
    assert "<h1>Simulated cohort</h1>" in (report / "report.html").read_text()
    models = study.read(report / "tables" / "cox-models.csv")
    validated = [
        row for row in models if (row["Set"], row["Model"]) == ("Validation", "Risk group, adjusted")
    ]
    assert [row["Endpoint"] for row in validated] == ["DFS", "OS", "DMFS"]
    assert all(1 < float(row["HR low"]) < 2 < float(row["HR high"]) for row in validated)
    curves = {f"survival-{name}" for name in ("muni1", "muni2", "muni3", "muni4", "hotspot", "manual")}
    forests = {f"subgroups-{name}" for name in ("dfs", "os", "dmfs")}
    others = {"flow", "index-by-site", "progression", "pathologist", "heatmaps"}
    assert {path.stem for path in (report / "figures").iterdir()} == curves | forests | others
