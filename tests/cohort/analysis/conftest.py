import csv
import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from polykaryon_cli.main import main
from simulated_cohort import simulate


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def cohort(capsys):
    """Run `polykaryon cohort` in this process, since importing lifelines takes a second."""

    def run(*arguments):
        try:
            status = main(["cohort", *map(str, arguments)])
        except SystemExit as stop:
            status = stop.code
        return Ran(status, *capsys.readouterr())

    return run


@dataclass
class Simulated:
    scores: Path
    clinical: Path

    def __iter__(self):
        return iter((self.scores, self.clinical))

    @staticmethod
    def read(path):
        with path.open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def edit(self, change):
        """Rewrite the clinical table. `change` alters the list of rows in place."""
        change(rows := self.read(self.clinical))
        with self.clinical.open("w", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    simulate(folder := tmp_path_factory.mktemp("simulated"), patients=160, hazard_ratio=3)
    return folder


@pytest.fixture
def study(simulated, tmp_path):
    folder = shutil.copytree(simulated, tmp_path / "study")
    return Simulated(folder / "scores", folder / "clinical.csv")
