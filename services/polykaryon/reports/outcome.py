"""What became of one input."""

from pathlib import Path
from typing import Any

from pydantic import Field

from polykaryon.errors import explain
from polykaryon.store.catalog import SCORE
from polykaryon.store.documents import Score
from polykaryon.store.result import Result
from polykaryon.text import printable


class Outcome(Score, frozen=True):
    metrics: dict[str, float | None] = Field(default_factory=dict)
    """What plugins measured."""
    slide: str
    """The file's name."""
    path: str
    result: str | None = None
    picture: str | None = None

    @classmethod
    def of(cls, slide: Path, result: Path) -> "Outcome":
        """Read a finished result."""
        stored = Result(result)
        written: dict[str, Any] = {"result": printable(result), "picture": printable(picture_beside(result))}
        return cls(**_names(slide), **written, **dict(stored.document(SCORE)), metrics=stored.metrics())

    @classmethod
    def failed(cls, slide: Path, error: BaseException) -> "Outcome":
        return cls(**_names(slide), status="failed", reason=explain(error))

    def as_json(self) -> dict[str, Any]:
        return {"slide": self.slide} | self.model_dump()


def picture_beside(result: Path) -> Path:
    return result.with_suffix(".overview.png")


def _names(slide: Path) -> dict[str, Any]:
    return {"slide": printable(slide.name), "path": printable(slide)}
