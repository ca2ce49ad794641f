"""One picture of the worst mistakes."""

import math
from collections.abc import Sequence
from io import BytesIO

from PIL import Image, ImageDraw, ImageFont

from polykaryon.geometry import Box
from polykaryon.text import printable
from polykaryon.training.evaluation.judges import Mistake

MOST = 96
_COLUMNS, _SIDE, _CAPTION, _GAP, _HEADER = 8, 192, 34, 6, 34
_TRUE, _PREDICTED = "#00e050", "#ffe600"


def contact_sheet(mistakes: Sequence[Mistake]) -> bytes:
    """Return a PNG. A caption says where its mistake is, in level-0 pixels."""
    across, down = _SIDE + _GAP, _SIDE + _CAPTION + _GAP
    size = _COLUMNS * across + _GAP, _HEADER + math.ceil(len(mistakes) / _COLUMNS) * down
    sheet, font = Image.new("RGB", size, "#1c1c22"), ImageFont.load_default(13)
    draw = ImageDraw.Draw(sheet)
    draw.text((_GAP, 10), "labelled", _TRUE, font)
    draw.text((70, 10), "found by the model", _PREDICTED, font)
    draw.text((210, 10), "The worst mistakes of each kind" if mistakes else "No mistakes", "white", font)
    for position, mistake in enumerate(mistakes):
        left, top = _GAP + position % _COLUMNS * across, _HEADER + position // _COLUMNS * down
        sheet.paste(_tile(mistake), (left, top))
        corner, mpp = mistake.box.edges[:2], mistake.field.image.mpp
        x, y = ((edge + mistake.box.width / 2) / step for edge, step in zip(corner, mpp, strict=True))
        name = printable(mistake.field.image.path.stem)
        name = name if len(name) < 24 else f"{name[:15]}...{name[-6:]}"
        draw.text((left, top + _SIDE + 2), f"{mistake.what} at {x:.0f}, {y:.0f}", "white", font)
        draw.text((left, top + _SIDE + 17), name, "#a0a0b0", font)
    sheet.save(png := BytesIO(), "PNG")
    return png.getvalue()


def _tile(mistake: Mistake) -> Image.Image:
    mpp = mistake.box.width / _SIDE
    box = Box(round(mistake.box.x / mpp), round(mistake.box.y / mpp), _SIDE, _SIDE, mpp)
    draw = ImageDraw.Draw(tile := Image.fromarray(mistake.field.read(box)))
    for rings, colour in (mistake.true, _TRUE), (mistake.predicted, _PREDICTED):
        for ring in rings:
            draw.polygon((ring / mpp - (box.x, box.y)).ravel().tolist(), outline=colour)
    return tile
