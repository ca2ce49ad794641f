"""Find a data set's images and their labels, and check that they fit each other."""

import glob
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PureWindowsPath

import numpy as np
from PIL import Image

from polykaryon.arrays import Array
from polykaryon.errors import RecipeError, SlideError
from polykaryon.geometry import Box
from polykaryon.slides import Slide, open_slide
from polykaryon.training.data.annotations import Annotation, read_annotations
from polykaryon.training.data.kinds import REGIONS, Kind, Vocabulary, vocabulary
from polykaryon.training.data.shapes import Shape
from polykaryon.training.recipe import SHIPPED_RECIPES, DataSet, Recipe

_OWN_LABELS = SHIPPED_RECIPES.with_name("labels")


@dataclass(frozen=True, eq=False)
class LabelledImage:
    data_set: DataSet
    words: Vocabulary
    path: Path
    patient: str
    bounds: Box
    """At the image's own resolution, the finer one if its pixels are not square."""
    mask: Path | None
    shapes: tuple[Shape, ...]

    def open(self) -> AbstractContextManager[Slide]:
        return _open(self.path, self.data_set)

    def kind(self, label: str) -> Kind:
        return self.words.kind(label, self.data_set.classes, f"{self.data_set.name}: {self.path.name}")


def find_images(recipe: Recipe, root: Path) -> list[list[LabelledImage]]:
    """Return each data set's. Raises RecipeError or TableError."""
    paths = [_matching(data_set, root) for data_set in recipe.data]
    names = {name.casefold() for own in paths for path in own for name in (path.name, path.stem)}
    found = []
    for data_set, own in zip(recipe.data, paths, strict=True):
        found.append(list(_labelled(data_set, vocabulary(recipe.model), root, own, names)))
        if not found[-1]:
            raise RecipeError(f"{data_set.name}: no image is left that has labels")
    return found


def _labelled(
    data_set: DataSet, words: Vocabulary, root: Path, paths: Sequence[Path], all_names: set[str]
) -> Iterator[LabelledImage]:
    shared = [name for name in data_set.annotations if "{stem}" not in name]
    by_image = _by_image([a for name in shared for a in _read(data_set, root, name)], paths, all_names)
    for path in paths:
        if any(fnmatchcase(path.stem, pattern) for pattern in data_set.exclude):
            continue
        own = [name for name in data_set.annotations if name not in shared]
        # A file that names its images says which of them were looked at.
        if not (by_image[path] or own or data_set.masks or data_set.unlabelled):
            continue
        annotations = by_image[path] + [a for name in own for a in _read(data_set, root, name, path.stem)]
        if not (patient := data_set.patient.search(path.stem)):
            raise RecipeError(f"{data_set.name}: `patient` matches no part of the name {path.stem!r}")
        with _open(path, data_set) as slide:
            shapes = tuple(_place(annotation, slide, data_set, words) for annotation in annotations)
            mask = _locate(root, data_set.masks, path.stem) if data_set.masks else None
            if mask and (size := read_mask(mask).shape[::-1]) != (slide.width, slide.height):
                raise RecipeError(f"{mask} has {size} pixels, but {path.name} {slide.width, slide.height}")
            bounds = slide.bounds(min(slide.mpp))
        yield LabelledImage(data_set, words, path, patient[patient.lastindex or 0], bounds, mask, shapes)


def read_mask(path: Path) -> Array:
    """Return its numbers, one for each pixel. Raises RecipeError."""
    try:
        with Image.open(path) as image:
            values = np.asarray(image)
            if image.format == "JPEG":
                raise ValueError("JPEG changes a mask's numbers; save it as PNG")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise RecipeError(f"{path}: {getattr(error, 'strerror', None) or error}") from error
    if values.ndim == 3 and values.shape[2] > 2 and (values[..., :3] != values[..., :1]).any():
        raise RecipeError(f"{path} is in colour; a mask has one number for each pixel")
    return np.atleast_3d(values)[..., 0].astype(np.int32)


def _matching(data_set: DataSet, root: Path) -> list[Path]:
    paths: set[Path] = set()
    for pattern in data_set.images:
        found = [root / name for name in glob.glob(pattern, root_dir=root, recursive=True)]  # noqa: PTH207
        if not found:
            raise RecipeError(f"{data_set.name}: no image matches {root / pattern}")
        paths.update(found)
    return sorted(paths)


def _locate(root: Path, name: str, stem: str = "") -> Path:
    return root / name.replace("{labels}", str(_OWN_LABELS)).replace("{stem}", stem)


def _read(data_set: DataSet, root: Path, name: str, stem: str = "") -> list[Annotation]:
    return read_annotations(_locate(root, name, stem), data_set.columns)


def _by_image(
    annotations: Sequence[Annotation], paths: Sequence[Path], all_names: set[str]
) -> Mapping[Path, list[Annotation]]:
    """One file may serve several data sets, but each image that it names must be in one of them."""
    named: defaultdict[str, set[Path]] = defaultdict(set)
    for path in paths:
        for name in "", path.name, path.stem:
            named[name.casefold()].add(path)
    by_image = defaultdict(list)
    for annotation in annotations:
        found = named[name := PureWindowsPath(annotation.image).name.casefold()]
        if not found and name in all_names:
            continue
        if len(found) != 1:
            problem = f"{annotation.image!r} is the name of {len(found)} of the data set's images"
            unnamed = "it names no image; add the column `image`, or keep a file for each with {stem}"
            raise RecipeError(f"{annotation.where}: {problem if annotation.image else unnamed}")
        by_image[next(iter(found))].append(annotation)
    return by_image


@contextmanager
def _open(path: Path, data_set: DataSet) -> Iterator[Slide]:
    """Whatever goes wrong with the slide while it is open is raised under its name."""
    try:
        with open_slide(path, (data_set.mpp[0], data_set.mpp[-1]) if data_set.mpp else None) as slide:
            yield slide
    except SlideError as error:
        raise RecipeError(f"{path}: {str(error).replace('--mpp', '`mpp` in its [[data]]')}") from error


def _place(annotation: Annotation, slide: Slide, data_set: DataSet, words: Vocabulary) -> Shape:
    kind = words.kind(annotation.label, data_set.classes, annotation.where)
    shape, bounds = Shape(kind, annotation.in_microns(slide)), slide.bounds(1)
    corner, size = np.array(bounds.edges[:2]), np.array(bounds.shape[::-1])
    # An outline may spill over the edge, as a hand draws it.
    inside = (np.abs(shape.centre - corner - size / 2) <= size / 2).all()
    if not inside or (np.ptp(shape.rings[0], axis=0) > 2 * size).any():
        x, y = slide.to_level0(shape.centre)
        raise RecipeError(
            f"{annotation.where}: it lies at ({x:.0f}, {y:.0f}), outside {slide.path.name}, "
            f"which has {slide.width} × {slide.height} pixels"
        )
    if shape.is_point and kind in (*REGIONS, Kind.NUCLEUS):
        raise RecipeError(f"{annotation.where}: a nucleus or a region needs an outline, not a point")
    return shape
