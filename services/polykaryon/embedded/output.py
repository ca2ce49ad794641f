"""An output folder that several slides, and several runs at once, can share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import tifffile
import xxhash
from filelock import FileLock

from polykaryon.errors import StoreError
from polykaryon.reports.outcome import Outcome
from polykaryon.reports.scores_table import write_scores
from polykaryon.store import files
from polykaryon.store.record import RunRecord, SlideRecord
from polykaryon.store.result import Result
from polykaryon.text import printable

_MAX_STEM_BYTES = 200


class OutputFolder:
    """Raises StoreError if the folder cannot be made."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.scores = path / "scores.csv"
        self.private = path / ".polykaryon"
        """Locks, scratch space, and the rows that `scores.csv` is made from."""
        try:
            self.private.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise StoreError(f"{path}: cannot be used as the output folder: {error.strerror}") from error

    def lock(self, name: str = "") -> FileLock:
        """Return the lock of one result, or of the folder's names. The system frees it if we are killed."""
        return FileLock(self.private / f"{_key(name)}.lock")

    def tiff_name_for(self, slide: Path, suffix: str, mark: str) -> Path:
        """Return the TIFF described as `mark`, or else a free name. Hold `lock()` until it is taken."""
        return self._name_for(slide, suffix, lambda name: _is_marked(name, mark))

    def _name_for(self, slide: Path, suffix: str, is_own: Callable[[Path], bool]) -> Path:
        stem = printable(slide.stem).encode()[:_MAX_STEM_BYTES].decode(errors="ignore")
        names = (self.path / f"{stem}{f'-{n}' if n > 1 else ''}{suffix}" for n in count(1))
        return next(name for name in names if not name.exists() or is_own(name))

    @contextmanager
    def claim(self, path: Path, slide: SlideRecord) -> Iterator[Result]:
        """Yield the slide's result, new or resumed, once no other run is writing it."""
        with self.lock():
            result = Result(self._name_for(path, ".zarr", lambda name: _is_result_of(name, slide)))
            if result.path.exists():
                self._adopt(result, slide)
            else:
                Result.create(result.path, RunRecord(slide=slide))
        with self.lock(result.path.name):
            files.remove(self._row(slide.path))
            files.remove(self._row(result.path.name))
            yield result

    def _adopt(self, result: Result, slide: SlideRecord) -> None:
        """Put a moved slide's new path on record at once, so that a second copy cannot claim it too."""
        if (record := result.record()).slide.path != slide.path:
            result.save_record(record.model_copy(update={"slide": slide}))

    def remember(self, slide: Path, outcome: Outcome) -> None:
        """Keep the slide's row of `scores.csv`, with paths that hold from anywhere."""
        path, result = printable(slide.absolute()), outcome.result and Path(outcome.result).name
        row = outcome.model_copy(update={"path": path, "result": result, "picture": None})
        files.write_text(self._row(result or printable(slide.resolve())), row.model_dump_json())

    def write_scores(self) -> None:
        """List every slide that any run has scored into this folder. Raises StoreError."""
        try:
            with self.lock():
                rows = []
                for path in self.private.glob("*.json"):
                    # Another run may have just begun to redo this slide.
                    with suppress(FileNotFoundError):
                        rows.append(Outcome.model_validate_json(path.read_bytes()))
                kept = [row for row in rows if not row.result or (self.path / row.result).exists()]
                write_scores(
                    self.scores, sorted(kept, key=lambda row: (row.slide, row.path, row.result or ""))
                )
        except OSError as error:
            raise StoreError(f"{self.scores}: cannot be written: {error.strerror}") from error

    def _row(self, name: str) -> Path:
        return self.private / f"{_key(name)}.json"


def _key(name: str) -> str:
    return xxhash.xxh3_128_hexdigest(name.encode())


def _is_marked(path: Path, mark: str) -> bool:
    try:
        return tifffile.tiffcomment(path) == mark
    except (OSError, ValueError):
        return False


def _is_result_of(path: Path, slide: SlideRecord) -> bool:
    try:
        record = Result(path).record()
    except StoreError:
        return False
    if record.slide.path == slide.path:
        # Other content at the same path is another slide, unless it mends one that never finished.
        return record.slide.digest == slide.digest or not record.finished
    return record.slide.digest == slide.digest and not Path(record.slide.path).exists()
