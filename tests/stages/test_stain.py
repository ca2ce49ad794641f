import numpy as np
import pytest

from stains import CORNERS, DAB, HAEMATOXYLIN, denser, overview, quality_of, restained


@pytest.fixture(scope="module")
def sarcoma(data):
    return overview(data / "slides" / "giant-cells-sarcoma.svs")[:256]


@pytest.mark.parametrize(
    "name",
    [
        "slides/esophagus-benign",
        "slides/giant-cells-pleomorphic",
        "slides/liver-binucleate",
        "slides/lymph-node",
        "slides/pancreas-adenosquamous",
        "formats/skin-aperio",
        "formats/jpeg2000-no-mpp",
    ],
)
def test_normal_variation_raises_no_flag_and_keeps_the_tissue_area(data, name):
    pixels = overview(data / f"{name}.svs")
    usual = quality_of(pixels)
    for gain in (1, *CORNERS):
        varied = quality_of(denser(pixels, gain))
        assert (varied.h_and_e, varied.flags) == (True, ()), gain
        assert varied.tissue_mm2 == pytest.approx(usual.tissue_mm2, rel=0.02), gain


def test_a_real_immunostain_is_refused_however_strong(data):
    pixels = overview(data / "formats" / "immunostain-mostly-glass.svs")
    for gain in (1, 0.8, 1.25):
        quality = quality_of(denser(pixels, gain))
        assert (quality.h_and_e, quality.flags) == (False, ("foreign_stain",))


@pytest.mark.parametrize("dab_share", [0, 0.05, 0.3, 1])
def test_haematoxylin_with_little_or_much_dab_is_refused(sarcoma, dab_share):
    dab = (np.arange(len(sarcoma)) < dab_share * len(sarcoma))[:, None, None] * 3 * DAB
    assert not quality_of(restained(sarcoma, HAEMATOXYLIN, dab)).h_and_e


@pytest.mark.parametrize(
    "dye",
    [(0.58, 0.58, 0.58), (0.8, 0.3, 0.5), (0.87, 0.46, 0.16), DAB],
    ids=["grey", "green", "blue", "DAB"],
)
def test_a_single_dye_is_refused(sarcoma, dye):
    assert not quality_of(restained(sarcoma, np.array(dye), 0)).h_and_e


@pytest.mark.parametrize("dye", [0, DAB, 3 * DAB], ids=["counterstain", "weak DAB", "strong DAB"])
def test_a_half_in_another_stain_is_excluded_and_the_slide_stays_h_and_e(sarcoma, dye):
    quality = quality_of(np.vstack([sarcoma, restained(sarcoma, HAEMATOXYLIN, dye)]))
    assert (quality.h_and_e, quality.flags) == (True, ("foreign_stain",))
    assert quality.foreign_stain_mm2 == pytest.approx(2.048 * 1.024, rel=0.08)


@pytest.mark.parametrize(("width", "flags"), [(10, ()), (100, ("ink",))])
def test_ink_is_flagged_unless_it_is_a_speck(sarcoma, width, flags):
    inked = sarcoma.copy()
    inked[100 : 100 + width, 100 : 100 + width] = (30, 140, 110)
    quality = quality_of(inked)
    assert (quality.flags, quality.excluded_mm2) == (flags, 0)
    assert quality.ink_mm2 >= (width * 0.004) ** 2


def test_bare_glass_is_not_h_and_e_and_has_no_flag():
    quality = quality_of(np.full((50, 50, 3), 243, np.uint8))
    assert (quality.tissue_mm2, quality.h_and_e, quality.flags) == (0, False, ())
