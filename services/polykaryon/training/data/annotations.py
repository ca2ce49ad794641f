"""Read points and outlines from a table or from QuPath's GeoJSON."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import AliasChoices, AliasPath, BaseModel, Field, FiniteFloat, TypeAdapter, ValidationError

from polykaryon.arrays import Array
from polykaryon.errors import RecipeError
from polykaryon.sheets import Sheet, read_sheet
from polykaryon.slides import Slide
from polykaryon.training.data.shapes import ellipse

MAX_MEGABYTES = 200
_X, _Y = ("x", "Centroid X px", "Centroid X µm"), ("y", "Centroid Y px", "Centroid Y µm")
_ELLIPSE = ("long_radius", "short_radius", "angle_deg")
_Unit = Literal["level 0", "QuPath px", "QuPath µm"]


@dataclass(frozen=True)
class Annotation:
    """As its file has it."""

    where: str
    image: str
    """Empty unless the file names each annotation's image."""
    label: str
    rings: tuple[Array, ...]
    unit: _Unit = "level 0"

    def in_microns(self, slide: Slide) -> tuple[Array, ...]:
        """QuPath counts from the corner of the scanned area, and not from the slide's."""
        corner = (0, 0) if self.unit == "level 0" else slide.bounds(0.01).edges[:2]
        scale = (1, 1) if self.unit == "QuPath µm" else slide.mpp
        return tuple(ring * scale + np.divide(corner, 100) for ring in self.rings)


def read_annotations(path: Path, columns: Sequence[str] = ()) -> list[Annotation]:
    """`columns` describes a file of bare numbers, with no header. Raises RecipeError or TableError."""
    try:
        if path.stat().st_size > MAX_MEGABYTES * 10**6:
            raise RecipeError(f"{path} is larger than {MAX_MEGABYTES} MB, the limit for annotations")
        if path.suffix.lower() in (".geojson", ".json"):
            return list(_from_geojson(path))
        return list(_from_numbers(path, columns) if columns else _from_sheet(read_sheet(path, [_X, _Y])))
    except ValidationError as error:
        deepest = max(error.errors(), key=lambda found: len(found["loc"]))
        feature = next((f", feature {key + 1}" for key in deepest["loc"] if isinstance(key, int)), "")
        raise RecipeError(f"{path}{feature}: not GeoJSON points and polygons: {deepest['msg']}") from error
    except (OSError, ValueError) as error:
        raise RecipeError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


def _from_sheet(sheet: Sheet) -> Iterator[Annotation]:
    def texts(*names: str) -> list[str]:
        return sheet.texts(found) if (found := sheet.find(*names)) else [""] * len(sheet)

    x, y = sheet.heading(*_X), sheet.heading(*_Y)
    columns = [sheet.numbers(name) for name in (x, y, *filter(sheet.find, _ELLIPSE))]
    images, labels = (
        texts("image", "slide"),
        texts("class", "classification", "kind", "label", "type", "category"),
    )
    # QuPath's own table of points has these two columns beside x and y.
    own = sheet.find("x") and not (sheet.find("color") and sheet.find("name"))
    unit: _Unit = "level 0" if own else "QuPath µm" if sheet.find(_X[2]) == x else "QuPath px"
    for index, (count, *numbers) in enumerate(zip(texts("Num points"), *columns, strict=True)):
        if None in numbers[:2]:
            raise sheet.error(index, None, "x or y is missing")
        if count not in ("", "1"):
            raise sheet.error(index, None, f"it is the middle of {count} points; export them as GeoJSON")
        is_ellipse = len(numbers) > 3 and all(numbers[2:4])
        ring = ellipse(*(value or 0 for value in numbers)) if is_ellipse else np.array([numbers[:2]])
        where = f"{sheet.name}, row {sheet.row_numbers[index]}"
        yield Annotation(where, images[index], labels[index], (ring,), unit)


def _from_numbers(path: Path, columns: Sequence[str]) -> Iterator[Annotation]:
    for number, values in enumerate(np.loadtxt(path, ndmin=2, usecols=range(len(columns))), 1):
        row = dict(zip(columns, values, strict=True))
        label = f"{row['class']:g}" if "class" in row else ""
        yield Annotation(f"{path.name}, row {number}", "", label, (np.array([[row["x"], row["y"]]]),))


_Position = Annotated[list[FiniteFloat], Field(min_length=2)]
_Rings = Annotated[list[Annotated[list[_Position], Field(min_length=3)]], Field(min_length=1)]


class _Points(BaseModel):
    type: Literal["Point", "MultiPoint"]
    coordinates: _Position | list[_Position]

    def parts(self) -> Iterator[tuple[Array, ...]]:
        return ((point[None, :2],) for point in np.array(self.coordinates, ndmin=2) if len(point))


class _Polygon(BaseModel):
    type: Literal["Polygon"]
    coordinates: _Rings

    def parts(self) -> Iterator[tuple[Array, ...]]:
        yield tuple(np.array(ring)[:, :2] for ring in self.coordinates)


class _Polygons(BaseModel):
    type: Literal["MultiPolygon"]
    coordinates: list[_Rings]

    def parts(self) -> Iterator[tuple[Array, ...]]:
        return (tuple(np.array(ring)[:, :2] for ring in rings) for rings in self.coordinates)


class _Line(BaseModel):
    """A ruler or an arrow, which labels nothing."""

    type: Literal["LineString", "MultiLineString"]

    def parts(self) -> Iterator[tuple[Array, ...]]:
        return iter(())


_Geometry = Annotated[_Points | _Polygon | _Polygons | _Line, Field(discriminator="type")]
_CLASS = AliasChoices(
    AliasPath("properties", "classification", "name"),
    AliasPath("properties", "classification", "names"),
    AliasPath("properties", "classification"),
    AliasPath("properties", "class"),
)


class _Feature(BaseModel):
    geometry: _Geometry | None
    role: str = Field("", validation_alias=AliasPath("properties", "objectType"))
    nucleus: _Geometry | None = Field(None, alias="nucleusGeometry")
    label: str | list[str] | None = Field(None, validation_alias=_CLASS)
    image: str = Field("", validation_alias=AliasPath("properties", "image"))


class _Collection(BaseModel):
    features: list[_Feature]


_Document = _Collection | list[_Feature] | _Feature
_DOCUMENT: TypeAdapter[_Document] = TypeAdapter(_Document)


def _from_geojson(path: Path) -> Iterator[Annotation]:
    document = _DOCUMENT.validate_json(path.read_text("utf-8-sig"))
    features: list[_Feature]
    match document:
        case _Collection():
            features = document.features
        case _Feature():
            features = [document]
        case _:
            features = document
    for number, feature in enumerate(features, 1):
        if (geometry := feature.nucleus or feature.geometry) and feature.role not in ("tmaCore", "root"):
            label = ": ".join(feature.label) if isinstance(feature.label, list) else feature.label or ""
            for rings in geometry.parts():
                yield Annotation(f"{path.name}, feature {number}", feature.image, label, rings, "QuPath px")
