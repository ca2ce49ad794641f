"""The kinds of thing that a stage reads and writes. A layer is known by its name."""

from dataclasses import dataclass
from typing import Generic, TypeVar

import pyarrow as pa
from pydantic import BaseModel

Content = TypeVar("Content", bound=BaseModel)
METRICS = "metrics"


@dataclass(frozen=True)
class Mask:
    """An OME-Zarr label image. Its writer chooses the resolution."""

    name: str
    classes: tuple[str, ...] = ()
    """The meanings of 1, 2 and so on. Without them, values are instance numbers."""

    @property
    def path(self) -> str:
        return f"labels/{self.name}"


@dataclass(frozen=True)
class Picture:
    """An OME-Zarr RGB image. Its writer chooses the resolution."""

    name: str
    path: str


@dataclass(frozen=True)
class Table:
    """A Parquet file."""

    name: str
    schema: pa.Schema

    @property
    def path(self) -> str:
        return f"tables/{self.name}.parquet"

    def __hash__(self) -> int:
        return hash(self.name)


@dataclass(frozen=True)
class Document(Generic[Content]):
    """A small JSON file about the whole slide."""

    name: str
    content: type[Content]

    @property
    def path(self) -> str:
        return f"{self.name}.json"


@dataclass(frozen=True)
class Metric:
    """One number about the slide, reported beside the indices. Put its unit in its name."""

    name: str

    @property
    def path(self) -> str:
        return f"{METRICS}/{self.name}.json"


Raster = Mask | Picture
Layer = Raster | Table | Metric | Document  # type: ignore[type-arg]
