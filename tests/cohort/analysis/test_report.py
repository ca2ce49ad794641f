import base64
import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats

from polykaryon.cohort.scores import read_method, read_slides, write_scores

HOSTILE = "=<script>$\\x$&"


def dfs_alone(rows):
    """One endpoint takes a third of the time."""
    for row in rows:
        for column in [column for column in row if column.startswith(("os_", "dmfs_"))]:
            del row[column]


def test_the_tables_agree_with_sums_made_from_the_input(cohort, study):
    study.edit(dfs_alone)
    cohort("cutoff", study.scores, "--train", "Site A")
    assert cohort("report", *study, "--subgroups", "sex").status == 0
    clinical = {row["patient"]: row for row in study.read(study.clinical)}
    scored = study.read(study.scores / "patients.csv")
    rows = [
        r | clinical[r["patient"]]
        for r in scored
        if r["patient"] in clinical and int(r["epithelial_cells"] or 0) >= 1e4
    ]
    site, sex = (np.array([row[name] for row in rows]) for name in ("site", "sex"))
    muni1, event, hotspot, by_eye = (
        np.array([float(row[name]) for row in rows])
        for name in ("muni1", "dfs_event", "hotspot", "pathologist_count")
    )

    def table(name, **where):
        found = study.read(study.scores / "report" / "tables" / f"{name}.csv")
        return [row for row in found if where.items() <= row.items()]

    def number(name, column, **where):
        return pytest.approx(float(table(name, **where)[0][column]))

    assert len(scored) == len(rows) + len(table("exclusions", **{"Left out of": "all analyses"}))
    assert table("cohort", Level="male")[0]["Site B"].startswith(
        f"{sum((sex == 'male') & (site == 'Site B'))} ("
    )
    assert 1e4 * muni1[site == "Site C"].std(ddof=1) == number("index-by-site", "SD", Site="Site C")
    assert stats.kruskal(*(muni1[site == name] for name in set(site))).pvalue == number("site-test", "p")
    assert stats.mannwhitneyu(muni1[event == 1], muni1[event == 0]).pvalue == number(
        "progression", "Mann-Whitney p"
    )
    assert stats.spearmanr(hotspot, by_eye)[0] == number(
        "pathologist", "Spearman's rho", Index="Hotspot count"
    )
    assert event[(site != "Site A") & (sex == "female")].sum() == number(
        "subgroups", "Events", Subgroup="female"
    )
    ranked = [
        row
        for row in study.read(study.scores / "slides.csv")
        if row["patient"] in {r["patient"] for r in rows}
    ]
    ranked = sorted(
        (row for row in ranked if int(row["epithelial_cells"]) >= 1e4), key=lambda row: -float(row["muni1"])
    )
    assert [row["Slide"] for row in table("heatmaps")[:3]] == [row["slide"] for row in ranked[:3]]


def test_a_tiny_cohort_with_hostile_text_gives_a_sound_page(cohort, study):
    slides = [replace(slide, site=HOSTILE, result=None) for slide in read_slides(study.scores)[:7]]
    write_scores(study.scores, slides, read_method(study.scores))

    def change(rows):
        dfs_alone(rows)
        rows[20]["patient"] = HOSTILE
        for number, row in enumerate(rows):
            row |= {
                "sex": HOSTILE if number % 2 else "x\x01",
                "dfs_event": int(number == 1),
                "pathologist_count": 0,
            }

    study.edit(change)
    cohort("cutoff", study.scores)
    ran = cohort("report", *study, "--adjust", "sex", "--title", HOSTILE)
    assert ran.status == 0
    assert "has no events" in ran.err
    assert "no heatmaps" in ran.err
    folder = study.scores / "report"
    page = (folder / "report.html").read_text()
    embedded = [base64.b64decode(data).decode() for data in re.findall(r'base64,([^"]+)', page)]
    assert sorted(embedded) == sorted(path.read_text() for path in (folder / "figures").iterdir())
    page = re.sub(r'src="data:[^"]+"', "", page)
    assert "not validated" in page
    assert "&lt;script&gt;" in page
    assert not re.search(r'<script|src=|href="[^#]|\b(nan|inf|None)\b', page)
    for svg in embedded:
        texts = " ".join(ElementTree.fromstring(svg).itertext())
        assert f"{HOSTILE} · For research use" in texts
        assert not re.search(r"\bnan\b", texts)
    cells = {
        cell
        for path in (folder / "tables").iterdir()
        for row in study.read(path)
        for cell in (*row, *row.values())
    }
    assert f"'{HOSTILE}" in cells
    assert not cells & {HOSTILE, "nan", "inf"}


def test_a_rerun_replaces_only_what_the_last_one_wrote(cohort, study, tmp_path):
    study.edit(dfs_alone)
    cohort("cutoff", study.scores)
    (tables := tmp_path / "out" / "tables").mkdir(parents=True)
    (mine := tables / "curves.csv").write_text("mine")
    assert "curves.csv is not from an earlier" in cohort("survival", *study, "-o", tables.parent).err
    mine = mine.rename(tables / "mine.csv")
    for index in "muni1", "muni2":
        assert cohort("survival", *study, "--index", index, "-o", tables.parent).status == 0
    assert [path.name for path in (tables.parent / "figures").iterdir()] == ["survival-muni2.svg"]
    assert mine.read_text() == "mine"
