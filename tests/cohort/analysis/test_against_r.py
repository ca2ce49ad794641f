import csv
import json

import numpy as np
import pytest

TABLES = ["aml", "lung", "ovarian", "pharynx", "pharynx_heavy_ties", "radcure_hpvpos_opc", "veteran"]
COLUMNS = ("--time", "time", "--event", "event", "--group", "group")


@pytest.mark.parametrize("name", TABLES)
def test_curves_tests_and_models_agree_with_r(cohort, data, name):
    table = data / "survival" / "r-reference" / f"{name}.csv"
    r = json.loads(table.with_suffix(".expected.json").read_text())
    for model in r["cox_group_efron"], r["cox_all_efron"]:
        terms = np.atleast_1d(model["terms"]).tolist()
        ours = cohort("survival", table, *COLUMNS, "--adjust", ",".join(terms[1:]), "--json").json
        assert (ours["n"], ours["events"], list(ours["cox"])) == (model["n"], model["events"], terms)
        assert ours["n"] + len(ours["exclusions"]) == r["rows"]
        names = {"coef": "coef", "se": "se", "p": "p", "low": "hr_lower", "high": "hr_upper"}
        for part, theirs in names.items():
            assert [term[part] for term in ours["cox"].values()] == pytest.approx(model[theirs], abs=1e-4)
        checks = {name: term["proportional_p"] for name, term in ours["cox"].items()}
        checks["GLOBAL"] = ours["proportional_p"]
        assert [checks[name] for name in model["zph_rows"]] == pytest.approx(model["zph_p"], abs=1e-6)
        assert ours["concordance"] == pytest.approx(model["concordance"], abs=1e-6)
        for part in "chisq", "p":
            assert ours["logrank"][part] == pytest.approx(r["logrank"][part], abs=1e-6)

    assert list(ours["curves"]) == ["0", "1"]
    for group, curve in ours["curves"].items():
        expected = r["km"][f"group{group}"]
        assert curve["median"] == pytest.approx(expected["median_lo_hi_loglog"][0])
        names = {"time": "time", "at_risk": "n_risk", "events": "n_event", "censored": "n_censor"}
        for part, theirs in (
            names | {"survival": "surv", "low": "lower_loglog", "high": "upper_loglog"}
        ).items():
            values = np.array(expected[theirs], float)
            stated = ~np.isnan(values)  # R gives no band where a curve is at 0 or 1.
            assert np.array(curve[part][1:])[stated] == pytest.approx(values[stated], abs=1e-6)


def test_radcure_is_analysed_as_it_was_published(cohort, data):
    raw = data / "survival" / "radcure-raw.csv"
    common = ("--event-value", "dead", "--group", "chemo", "--adjust", "Age,Smoking Status", "--json")
    dates = ("--time", "RT Start,Last FU")
    from_csv = cohort("survival", raw, *dates, "--event", "Status", *common).json
    from_xlsx = cohort("survival", raw.with_suffix(".xlsx"), *dates, "--event", "target", *common).json
    assert from_csv == from_xlsx
    with raw.open(encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if row["Smoking Status"] != "unknown"]
    assert (from_csv["n"], from_csv["events"]) == (len(rows), sum(row["Status"] == "Dead" for row in rows))
    # Its own column of years starts a few weeks earlier, at diagnosis.
    by_duration = cohort("survival", raw, "--time", "Length FU", "--event", "Status", *common).json
    assert by_duration["cox"]["chemo=Yes"]["hr"] == pytest.approx(
        from_csv["cox"]["chemo=Yes"]["hr"], rel=0.03
    )
