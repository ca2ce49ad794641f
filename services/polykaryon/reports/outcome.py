"""What became of one input."""

from pathlib import Path
from typing import Any

from polykaryon.errors import PolykaryonError
from polykaryon.store.documents import Score
from polykaryon.text import printable


class Outcome(Score, frozen=True):
    slide: str
    """The file's name."""
    path: str
    result: str | None = None
    picture: str | None = None

    @classmethod
    def of(
        cls, slide: Path, score: Score, result: Path | None = None, picture: Path | None = None
    ) -> "Outcome":
        written: dict[str, Any] = {
            "result": result and printable(result),
            "picture": picture and printable(picture),
        }
        return cls(slide=printable(slide.name), path=printable(slide), **written, **dict(score))

    def as_json(self) -> dict[str, Any]:
        return {"slide": self.slide} | self.model_dump()


def explain(error: Exception) -> str:
    """Return the cause of a slide's failure, in one line."""
    if isinstance(error, PolykaryonError):
        return printable(error)
    # Readers raise SlideError, so this one came from the output.
    if isinstance(error, OSError):
        return printable(f"its result cannot be written: {error.strerror or error}")
    return printable(f"unexpected {type(error).__name__}: {error}")
