"""Tells H&E from other stains, by the sums of optical densities and of their products.

Normal variation multiplies each channel's density by 0.8 to 1.25, and so moves a hue by up to 56%. Hue
alone can therefore refuse little. Two things are free of those factors: how one part of a slide differs
from the rest, and how colour varies from pixel to pixel, which shows eosin or the DAB of an immunostain.
"""

import numpy as np

from polykaryon.plugin import Array

# Hues: the optical density of red or blue over that of green. Haematoxylin alone has a red of 0.93.
MOST_RED, MOST_BLUE = 1.45, 1.65
USUAL_RED, USUAL_BLUE = 0.8, 0.78
BROWN_BLUE = 1.0
BLOOD_RED, HAEMATOXYLIN_RED = 0.55, 0.88
GREY = 0.53  # red times blue: eosin absorbs green alone, and keeps it lower

# Hues over those of the slide's pinkest part. Crowded nuclei raise only red, and blood only blue.
GREYER, BLUER, BROWNER, NOT_REDDER = 1.18, 1.25, 1.4, 0.8
# Saffron is as brown as DAB, but only in pale collagen: the darker parts are less so, and green is low.
SAFFRON_DARK_BLUE, SAFFRON_GREEN = 0.92, 0.7

# Spreads: how much a channel's density varies at equal green, as a share of its mean.
NO_EOSIN_SPREAD, EOSIN_SPREAD = 0.035, 0.065
EOSIN_SPREADS, DAB_SPREADS = 0.9, 1.5  # blue's over red's
# Correlations of red with blue at equal green. More eosin lowers both; more DAB lowers red and raises blue.
SOME_DAB_CORRELATION, MUCH_DAB_CORRELATION = -0.3, -0.93
BLUER_NUCLEI = 1.04

_PINKEST = (0.1, 0.4)  # quantiles of red times blue
_NOISE = 1e-6  # a variance far below a grey level's, which keeps a flat colour finite


class Stain:
    """The colour of one area of tissue or of each of many, from their 4 × 4 `STAIN_SUMS`."""

    def __init__(self, sums: Array) -> None:
        moments = sums / sums[..., 3:, 3:].clip(1).astype(np.float64)
        mean = moments[..., 3, :3] + _NOISE
        covariance = moments[..., :3, :3] - mean[..., :, None] * mean[..., None, :]
        slopes = covariance[..., 1, :] / (np.abs(covariance[..., 1, 1:2]) + _NOISE)
        residual = covariance - slopes[..., :, None] * covariance[..., None, 1, :]
        red, blue = (np.sqrt(residual[..., channel, channel].clip(0) + _NOISE) for channel in (0, 2))
        self._red_spread = red / mean[..., 0]
        self._spreads = blue / mean[..., 2] / self._red_spread
        self._correlation = residual[..., 0, 2] / (red * blue)
        # Weighted by green, so that the tint of glass in pale tissue counts for little.
        self._red, _, self._blue = (moments[..., 1, :3] / (moments[..., 1, 1:2] + _NOISE)).T
        # The slope is the hue of what is darker than its surroundings, here over the mean hue.
        self._dark_red, _, dark_blue = (slopes * mean[..., 1:2] / mean).T
        self._saffron = (dark_blue < SAFFRON_DARK_BLUE) & (mean[..., 1] < SAFFRON_GREEN)

    def foreign(self) -> Array:
        """Return which of a slide's areas are in another stain than the H&E beside them."""
        red, blue, grey = self._red, self._blue, self._red * self._blue
        least, most = np.quantile(grey, _PINKEST, method="nearest")
        pinkest = (grey >= least) & (grey <= most)
        red_rise, blue_rise = red / np.median(red[pinkest]), blue / np.median(blue[pinkest])
        greyer = (grey > GREY) & (red_rise > GREYER) & (blue_rise > GREYER)
        browner = (blue > BROWN_BLUE) & (blue_rise > BROWNER) & (red > BLOOD_RED) & (red_rise > NOT_REDDER)
        trace_of_dab = (self._spreads > DAB_SPREADS) & (self._correlation < 0)
        no_eosin = (self._red_spread < NO_EOSIN_SPREAD) | trace_of_dab
        counterstain = (red > HAEMATOXYLIN_RED) & (red_rise > BLUER) & no_eosin
        foreign: Array = self._impossible() | ((greyer | browner) & ~self._saffron) | counterstain
        return foreign

    def is_h_and_e(self) -> bool:
        """Judge a whole slide. One of an unusual hue must show eosin, plainly or by two lesser signs."""
        signs = (self._red_spread > EOSIN_SPREAD, self._correlation > 0, self._dark_red > BLUER_NUCLEI)
        usual = self._red < USUAL_RED and self._blue < USUAL_BLUE
        plain = self._spreads < EOSIN_SPREADS and self._red_spread > NO_EOSIN_SPREAD
        hinted = sum(signs) > 1 and (self._correlation > SOME_DAB_CORRELATION or self._saffron)
        return bool(not self._impossible() and (usual or plain or hinted))

    def _impossible(self) -> Array:
        """Where no H&E looks like this, under any normal variation."""
        some_dab = (self._correlation < SOME_DAB_CORRELATION) & (self._spreads > DAB_SPREADS)
        much_dab = (self._correlation < MUCH_DAB_CORRELATION) & (self._spreads > EOSIN_SPREADS)
        beyond = (self._red > MOST_RED) | (self._blue > MOST_BLUE)
        impossible: Array = beyond | ((some_dab | much_dab) & (self._red > BLOOD_RED))
        return impossible
