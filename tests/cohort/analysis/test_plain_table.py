import re
from datetime import date, timedelta

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

TIMES = [5, 8, 12, 20, 33, 41, 3, 6, 9, 15, 18, 50]
EVENTS = [1, 0, 1, 1, 0, 1, 1, 1, 0, 1, 1, 0]
GROUPS = [0] * 6 + [1] * 6


@pytest.fixture
def analyse(cohort, tmp_path):
    """Analyse a small table, with some of its columns replaced or added."""

    def analyse(*options, **columns):
        columns = {"time": TIMES, "event": EVENTS, "group": GROUPS, **columns}
        rows = [columns, *zip(*columns.values(), strict=True)]
        (path := tmp_path / "table.csv").write_text("".join(";".join(map(str, row)) + "\n" for row in rows))
        return cohort(
            "survival", path, "--time", "time", "--event", "event", "--group", "group", "--json", *options
        )

    return analyse


def coded(event, censored):
    return [event if each else censored for each in EVENTS]


def changed(values, **cells):
    """Set cells by their row in the file, as in `row2="x"`."""
    return [cells.get(f"row{number}", value) for number, value in enumerate(values, 2)]


@pytest.mark.parametrize(
    ("event", "options"),
    [
        (coded("Dead", "Alive"), ()),
        (changed(coded("yes", "no"), row2="YES", row3="N"), ()),
        (coded("1,0", "0,0"), ()),
        (coded("1:DECEASED", "0:LIVING"), ()),
        (coded(2, 1), ("--event-value", "2")),
        (coded(0, 1), ("--event-value", "event=0")),
        (changed(coded("Yes", ""), row3="Possible"), ("--event-value", "yes", "--others-censored")),
        (changed(coded("Yes", "-"), row3="NA"), ("--event-value", "yes", "--others-censored")),
        (coded("+", "-"), ("--event-value", "+")),
    ],
)
def test_each_coding_of_events_gives_the_same_result(analyse, event, options):
    assert analyse(*options, event=event).json == analyse().json


def test_dates_give_the_durations_between_them(analyse):
    start = date(2019, 3, 25)
    ends = [f"{start + timedelta(days):%d/%m/%Y}" for days in TIMES]
    columns = {"start": [start] * 12, "died": [end * event for end, event in zip(ends, EVENTS, strict=True)]}
    columns["seen"] = [start if event else end for end, event in zip(ends, EVENTS, strict=True)]
    dated = analyse("--time", "start,died,seen", "--time-unit", "days", **columns)
    assert dated.json == analyse("--time-unit", "days").json
    columns["died"][0] = ""
    assert [each["row"] for each in analyse("--time", "start,died,seen", **columns).json["exclusions"]] == [2]


def test_a_heading_may_hold_a_comma_and_its_unit(analyse):
    found = analyse("--time", "Follow-up, months", **{"Follow-up, months": TIMES}).json
    assert (found["time_unit"], found["cox"]) == ("months", analyse().json["cox"])


@pytest.mark.parametrize(
    ("options", "columns", "message"),
    [
        ((), {"event": coded(2, 1)}, "row 2, column 'event': the event coding is ambiguous.*--event-value"),
        (("--event", "censored"), {"censored": EVENTS}, "column 'censored': .* ambiguous"),
        (("--event-value", "dead"), {"event": changed(coded("Dead", "Alive"), row4="Daed")}, "row 4, .*Daed"),
        ((), {"event": coded("yes", "")}, "row 3, .*--others-censored"),
        (("--event-value", "died"), {}, "'died' is nowhere in column 'event'"),
        ((), {"time": changed(TIMES, row5=-1)}, "row 5, column 'time': '-1' is a negative time"),
        (
            ("--time", "a,b"),
            {"a": ["2020-02-02"] * 12, "b": ["2020-01-01"] * 12},
            "row 2, column 'b': .*negative",
        ),
        ((), {"Patient ID": changed(range(12), row9=0)}, "row 9, .*duplicate patient: '0' is also in row 2"),
        (("--adjust", "age"), {"age": changed(range(12), row6=">80")}, "row 6, column 'age': '>80'"),
    ],
)
def test_bad_input_is_named_with_its_place(analyse, options, columns, message):
    ran = analyse(*options, **columns)
    assert (ran.status, ran.out) == (1, "")
    assert re.search(message, ran.err)


@pytest.mark.parametrize(
    ("options", "columns", "message"),
    [
        ((), {"event": [0] * 6 + EVENTS[6:]}, "the group '0' of 'group' has no events"),
        ((), {"event": [0] * 12}, "no events"),
        ((), {"group": [1] * 12}, "'group' is '1' for every patient"),
        ((), {"time": [1, 2, 3, 4, 5, 6, *range(11, 17)]}, "does not converge: 'group'"),
        (("--adjust", "x"), {"x": [-time for time in TIMES]}, "does not converge: .*'x'"),
        (("--adjust", "x"), {"x": [1 - group for group in GROUPS]}, "'x' is fixed by the terms before it"),
        (("--adjust", "x"), {"x": [f"{n % 5}e-6" for n in range(12)]}, "'x' is out of range; rescale"),
        (("--strata", "x"), {"x": GROUPS}, "or by the strata"),
    ],
)
def test_a_model_that_cannot_be_fitted_has_a_reason_and_no_numbers(analyse, options, columns, message):
    ran = analyse(*options, **columns)
    assert (ran.status, ran.json["cox"], ran.json["concordance"]) == (1, {}, None)
    assert re.search(message, ran.err)


def test_each_row_that_is_left_out_is_named(analyse):
    columns = {"time": changed(TIMES, row3="NA"), "age": changed([60, 50, 70, 55] * 3, row3="", row7="")}
    ran = analyse("--adjust", "age", **columns)
    assert (ran.status, ran.json["logrank"]["n"], ran.json["n"]) == (0, 11, 10)
    assert [each["row"] for each in ran.json["exclusions"]] == [3, 7]
    assert "no value in 'time': row 3" in ran.err
    assert "the Cox model, no value in 'age': row 7" in ran.err


def test_a_category_is_its_indicator_columns(analyse):
    stages = ["T10", "T2", "t2.", "T1"] * 3
    indicators = {
        level: [int(stage.upper().rstrip(".") == level) for stage in stages] for level in ("T2", "T10")
    }
    ours = analyse("--adjust", "stage", stage=stages).json["cox"]
    expected = analyse("--adjust", "T2,T10", **indicators).json["cox"]
    assert list(ours) == ["group", "stage=T2", "stage=T10"]
    assert [term["coef"] for term in ours.values()] == pytest.approx([t["coef"] for t in expected.values()])


def test_a_category_with_no_events_is_named_and_changes_no_other_term(analyse):
    ran = analyse("--adjust", "stage", stage=changed(["T1"] * 12, row3="T0"))
    assert "the group 'T0' of 'stage' has no events" in ran.err
    assert (ran.json["n"], [each["row"] for each in ran.json["exclusions"]]) == (11, [3])
    assert ran.json["cox"] == analyse(time=changed(TIMES, row3="")).json["cox"]


def test_a_minus_beside_a_plus_is_a_category(analyse):
    found = analyse(group=["-+"[group] for group in GROUPS]).json
    assert found["cox"]["group=+"]["coef"] == analyse().json["cox"]["group"]["coef"]


def test_an_unknown_outcome_is_not_censored_with_the_others(analyse):
    ran = analyse("--others-censored", event=changed(coded("yes", ""), row3="Unknown"))
    assert [each["row"] for each in ran.json["exclusions"]] == [3]


def test_strata_have_risk_sets_of_their_own(analyse):
    time, group, site = np.array(TIMES), np.array(GROUPS), np.arange(12) % 3

    def deviance(coef):
        at_risk = (time >= time[:, None]) & (site == site[:, None])
        return np.dot(EVENTS, np.log(at_risk @ np.exp(coef * group)) - coef * group)

    ours = analyse("--strata", "x", x=site).json["cox"]["group"]["coef"]
    assert ours == pytest.approx(minimize_scalar(deviance).x, abs=1e-5)
    assert ours != pytest.approx(analyse().json["cox"]["group"]["coef"], abs=0.01)


def test_the_figure_has_the_numbers_at_risk_and_users_text_as_text(analyse, tmp_path):
    names = ["$x^$ <b>"] * 6 + ["=1+1"] * 6
    assert analyse("-o", tmp_path / "out", "--time-unit", "days", group=names).status == 0
    texts = re.findall(r">([^<]+)</text>", (tmp_path / "out" / "figures" / "survival.svg").read_text())
    assert "Time (days)" in texts
    for name, times in ("$x^$ &lt;b&gt;", TIMES[:6]), ("=1+1", TIMES[6:]):
        at_risk = [str(sum(time >= tick for time in times)) for tick in range(0, 51, 10)]
        assert texts[texts.index(name) + 1 :][:6] == at_risk
    assert '"\'=1+1"' in (tmp_path / "out" / "tables" / "groups.csv").read_text()
