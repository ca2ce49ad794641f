import pytest
from scipy.stats import binom

from polykaryon.store.documents import Counts
from polykaryon.store.indices import index, score
from polykaryon.store.quality import Quality

H_AND_E = Quality(tissue_mm2=98.2, ink_mm2=0, h_and_e=True)
COUNTS = Counts(
    cells=612_000,
    epithelial_cells=301_000,
    multinucleated=118,
    tumor_cells=290_000,
    tumor_epithelial_cells=270_000,
    tumor_multinucleated=112,
)


def test_each_index_has_its_own_numerator_and_denominator():
    values = [ratio.value for _, ratio in score(COUNTS, H_AND_E).muni]
    assert values == [118 / 301_000, 118 / 612_000, 112 / 270_000, 112 / 290_000]


@pytest.mark.parametrize(("events", "cells"), [(1, 1000), (118, 301_000), (999, 1000)])
def test_each_end_of_the_interval_leaves_a_binomial_tail_of_one_in_forty(events, cells):
    ratio = index(events, cells)
    assert binom.sf(events - 1, cells, ratio.low) == pytest.approx(0.025)
    assert binom.cdf(events, cells, ratio.high) == pytest.approx(0.025)


def test_none_found_is_zero_with_an_upper_limit():
    ratio = index(0, 10_000)
    assert (ratio.value, ratio.low) == (0, 0)
    assert ratio.high == pytest.approx(1 - 0.025 ** (1 / 10_000))


@pytest.mark.parametrize(
    ("counts", "quality", "reason"),
    [
        ({"epithelial_cells": 999}, {}, "too few epithelial cells: 999"),
        ({}, {"h_and_e": False}, "H&E"),
        ({}, {"tissue_mm2": 0, "h_and_e": False}, "no tissue"),
    ],
)
def test_an_insufficient_slide_has_counts_and_a_reason_but_no_index(counts, quality, reason):
    counts = COUNTS.model_copy(update=counts)
    result = score(counts, H_AND_E.model_copy(update=quality))
    assert (result.status, result.counts) == ("insufficient", counts)
    assert reason in result.reason
    assert set(dict(result.muni).values()) == {None}


def test_an_index_whose_own_denominator_is_small_is_unknown():
    few = {"tumor_epithelial_cells": 999, "tumor_cells": 1000, "tumor_multinucleated": 1}
    result = score(COUNTS.model_copy(update=few), H_AND_E)
    assert result.status == "scored"
    assert (result.muni.muni3, result.muni.muni4.value) == (None, 0.001)
