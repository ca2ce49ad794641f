"""Tells H&E from other stains, by the sums of optical densities and of their products.

Normal variation multiplies each channel's density by 0.8 to 1.25, and so moves a hue by up to 56%. Hue
alone can therefore refuse little. Two things are free of those factors: how one part of a slide differs
from the rest, and how colour varies from pixel to pixel, which shows eosin or the DAB of an immunostain.
"""

import numpy as np

from polykaryon.plugin import Array

# Hues: the optical density of red or blue over that of green. Haematoxylin alone has a red of 0.93.
MOST_RED, MOST_BLUE = 1.35, 1.65
USUAL_RED, USUAL_BLUE = 0.8, 0.78
BROWN_BLUE = 1.0
BLOOD_RED, HAEMATOXYLIN_RED = 0.55, 0.88
GREY = 0.53  # red times blue: eosin absorbs green alone, and keeps it lower

# Hues over those of the slide's pinkest part. Crowded nuclei raise only red, and blood only blue.
GREYER, BLUER, BROWNER = 1.18, 1.25, 1.4
# Saffron is as brown as DAB, but only in pale collagen: the darker parts are less so, and green is low.
SAFFRON_DARK_BLUE, SAFFRON_GREEN = 0.92, 0.7

# Spreads: how much a channel's density varies at equal green, as a share of its mean.
NO_EOSIN_SPREAD, EOSIN_SPREAD = 0.035, 0.075
EOSIN_SPREADS, DAB_SPREADS = 0.9, 1.5  # blue's over red's; blood and saffron lie between
# Correlations of red with blue at equal green. More eosin lowers both; more DAB lowers red and raises blue.
DAB_CORRELATION, EOSIN_CORRELATION = -0.3, 0.15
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
        self._red_spread, self._blue_spread = red / mean[..., 0], blue / mean[..., 2]
        self._green = mean[..., 1]
        self._correlation = residual[..., 0, 2] / (red * blue)
        # Weighted by green, so that the tint of glass in pale tissue counts for little.
        self._red, _, self._blue = (moments[..., 1, :3] / (moments[..., 1, 1:2] + _NOISE)).T
        # The slope is the hue of what is darker than its surroundings, here over the mean hue.
        self._dark_red, _, self._dark_blue = (slopes * mean[..., 1:2] / mean).T

    def foreign(self) -> Array:
        """Return which of a slide's areas are in another stain than the H&E beside them."""
        red, blue, grey = self._red, self._blue, self._red * self._blue
        least, most = np.quantile(grey, _PINKEST, method="nearest")
        pinkest = (grey >= least) & (grey <= most)
        usual_red, usual_blue = np.median(red[pinkest]), np.median(blue[pinkest])
        greyer = (grey > GREY) & (red > GREYER * usual_red) & (blue > GREYER * usual_blue)
        browner = (blue > BROWN_BLUE) & (blue > BROWNER * usual_blue) & (red > max(usual_red, BLOOD_RED))
        bluer = (red > HAEMATOXYLIN_RED) & (red > BLUER * usual_red)
        saffron = (self._dark_blue < SAFFRON_DARK_BLUE) & (self._green < SAFFRON_GREEN)
        foreign: Array = (
            self._impossible()
            | ((greyer | browner) & ~saffron)
            | (bluer & (self._red_spread < NO_EOSIN_SPREAD))
        )
        return foreign

    def is_h_and_e(self) -> bool:
        """Judge a whole slide. One of an unusual hue must show eosin, plainly or by two lesser signs."""
        signs = (
            self._red_spread > EOSIN_SPREAD,
            self._correlation > EOSIN_CORRELATION,
            self._dark_red > BLUER_NUCLEI,
        )
        usual = self._red < USUAL_RED and self._blue < USUAL_BLUE
        plain = self._blue_spread < EOSIN_SPREADS * self._red_spread and self._red_spread > NO_EOSIN_SPREAD
        return bool(not self._impossible() and (usual or plain or sum(signs) > 1))

    def _impossible(self) -> Array:
        """Where no H&E looks like this, under any normal variation."""
        dab = (self._correlation < DAB_CORRELATION) & (self._blue_spread > DAB_SPREADS * self._red_spread)
        impossible: Array = (
            (self._red > MOST_RED) | (self._blue > MOST_BLUE) | (dab & (self._red > BLOOD_RED))
        )
        return impossible
