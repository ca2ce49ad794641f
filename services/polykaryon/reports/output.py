"""An output folder that several slides, and several runs at once, can share."""

import logging
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import tifffile
import xxhash
from filelock import FileLock

from polykaryon.errors import StoreError, UnavailableError
from polykaryon.reports.outcome import Outcome, picture_beside
from polykaryon.reports.scores_table import write_scores
from polykaryon.store import files
from polykaryon.store.catalog import SCORE
from polykaryon.store.record import RunRecord, SlideRecord
from polykaryon.store.result import Result
from polykaryon.text import printable

log = logging.getLogger(__name__)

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

    def note(self, subject: str) -> Path:
        """Return a file in which to keep something from one run to the next."""
        return self.private / f"{_key(subject)}.note"

    def tiff_name_for(self, slide: Path, suffix: str, mark: str) -> Path:
        """Return the TIFF described as `mark`, or else a free name. Hold `lock()` until it is taken."""
        return self._name_for(slide, suffix, lambda name: _is_marked(name, mark))

    def _name_for(self, slide: Path, suffix: str, is_own: Callable[[Path], bool]) -> Path:
        stem = printable(slide.stem).encode()[:_MAX_STEM_BYTES].decode(errors="ignore")
        names = (self.path / f"{stem}{f'-{n}' if n > 1 else ''}{suffix}" for n in count(1))
        return next(name for name in names if not name.exists() or is_own(name))

    @contextmanager
    def claim(self, path: Path, slide: SlideRecord) -> Iterator[Path]:
        """Yield the slide's result folder, new or resumed, once no other run is writing it."""
        with self.lock():
            result = self._name_for(path, ".zarr", lambda name: _is_result_of(name, slide))
            if not result.exists():
                with files.replacing(result) as scratch:
                    Result(scratch).save_record(RunRecord(slide=slide))
            elif (record := Result(result).record()).slide.path != slide.path:
                # A moved slide's new path goes on record at once, so that a second copy cannot claim it too.
                moved = record.slide.model_copy(update={"path": slide.path})
                Result(result).save_record(record.model_copy(update={"slide": moved}))
        with self.lock(result.name):
            files.remove(self._row(slide.path))
            files.remove(self._row(result.name))
            yield result

    def replace(self, result: Path, newer: Path) -> None:
        """Swap a claimed result for one that was made elsewhere, which takes the old one's place."""
        # Under the lock on names, so that no other slide takes this one in between.
        with self.lock():
            result.rename(newer.with_name("replaced"))
            newer.rename(result)

    def finish(self, slide: Path, result: Path, picture: bytes) -> Outcome:
        """Put a claimed result's picture beside it, and its row in the table."""
        with files.replacing(picture_beside(result)) as scratch:
            scratch.write_bytes(picture)
        self._remember(slide, outcome := Outcome.of(slide, result))
        return outcome

    def collect(
        self, slides: Sequence[Path], score: Callable[[int], Outcome]
    ) -> Generator[Outcome, None, None]:
        """Yield the outcome for each position, and at the end write `scores.csv`.

        A slide that fails does not stop the rest. UnavailableError does, since it says nothing of the slide.
        """
        try:
            for position, slide in enumerate(slides):
                try:
                    outcome = score(position)
                except UnavailableError:
                    raise
                except Exception as error:
                    log.debug("slide %d failed", position + 1, exc_info=True)
                    outcome = Outcome.failed(slide, error)
                    # On a full disk there is no room even for the failure, which the caller still sees.
                    with suppress(OSError):
                        self._remember(slide, outcome)
                yield outcome
        finally:
            self._write_scores()

    def _remember(self, slide: Path, outcome: Outcome) -> None:
        """Keep the slide's row of `scores.csv`, with paths that hold from anywhere."""
        path, result = printable(slide.absolute()), outcome.result and Path(outcome.result).name
        row = outcome.model_copy(update={"path": path, "result": result, "picture": None})
        files.write_text(self._row(result or printable(slide.resolve())), row.model_dump_json())

    def _write_scores(self) -> None:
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
        return record.slide.digest == slide.digest or not (path / SCORE.path).exists()
    return record.slide.digest == slide.digest and not Path(record.slide.path).exists()
