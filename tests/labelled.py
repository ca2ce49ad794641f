"""Drawn images whose every nucleus and giant cell is known, and recipes for them."""

import json

import cv2
import numpy as np
from PIL import Image

SIDE = 192
GIANT_CELL = (96, 96)


def draw(seed, giant=False):
    """Return pixels at 0.5 µm/px and the nuclei by number. A giant cell has five, and a radius of 30 px."""
    rng = np.random.default_rng(seed)
    pixels, labels = np.full((SIDE, SIDE, 3), (226, 168, 204), np.uint8), np.zeros((SIDE, SIDE), np.uint16)
    centres = np.indices((6, 6)).reshape(2, -1).T * 32 + 16 + rng.integers(-5, 6, (36, 2))
    if giant:
        cv2.circle(pixels, GIANT_CELL, 30, (196, 112, 170), cv2.FILLED)
        ring = 15 * np.exp(2j * np.pi * np.arange(5) / 5)
        apart = centres[np.linalg.norm(centres - GIANT_CELL, axis=1) > 46]
        centres = np.vstack([apart, np.c_[ring.real, ring.imag].round().astype(int) + GIANT_CELL])
    for number, centre in enumerate(centres.tolist(), 1):
        cv2.ellipse(labels, (centre, (16, 13), rng.uniform(0, 180)), number, cv2.FILLED)
    pixels[labels > 0] = (84, 48, 128)
    grain = rng.normal(0, 9, (SIDE, SIDE, 1))
    return cv2.GaussianBlur(np.clip(pixels + grain, 0, 255).astype(np.uint8), (3, 3), 0.7), labels


def write_images(folder, names="abcd", giant=False):
    for seed, name in enumerate(names):
        for kind, array in zip(("images", "masks"), draw(seed, giant), strict=True):
            (folder / kind).mkdir(exist_ok=True)
            Image.fromarray(array).save(folder / kind / f"{name}.png")


def write_recipe(folder, model="nuclei", top="", data='masks = "masks/{stem}.png"', mpp="mpp = 0.5"):
    path = folder / "recipe.toml"
    path.write_text(f'model = "{model}"\n{top}\n[[data]]\nimages = "images/*"\n{mpp}\n{data}\n')
    return path


def write_geojson(path, *features):
    """Write features as QuPath does. Each is a class, and a point or the corners of a rectangle."""

    def geometry(left, top, right=None, bottom=None):
        ring = [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]
        if right is None:
            return {"type": "Point", "coordinates": [left, top]}
        return {"type": "Polygon", "coordinates": [ring]}

    written = [
        {
            "type": "Feature",
            "geometry": geometry(*place),
            "properties": {"objectType": "annotation"}
            | ({"classification": {"name": name, "color": [200, 0, 0]}} if name else {}),
        }
        for name, *place in features
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": written}))
