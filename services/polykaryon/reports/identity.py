"""Tell which slide is which, and whose a file in the output folder is."""

from collections.abc import Callable
from pathlib import Path

import tifffile

from polykaryon.errors import StoreError
from polykaryon.reports.outcome import picture_beside
from polykaryon.slides import Slide
from polykaryon.slides.digest import digest_files
from polykaryon.store import files
from polykaryon.store.catalog import SCORE
from polykaryon.store.record import SlideRecord
from polykaryon.store.result import Result


def recall_digest(slide: Slide, note_for: Callable[[str], Path]) -> None:
    """Give a slide the digest that an earlier run found, if it is one file and has not been touched."""
    status = slide.main_file.stat()
    state = status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino, slide.width, slide.mpp
    note = note_for(f"digest {slide.main_file.resolve()} {state}")
    if note.exists() and (digest := note.read_text()):
        slide.digest = digest
    elif slide.digest == digest_files([slide.main_file]):
        files.write_text(note, slide.digest)


def is_marked(path: Path, mark: str) -> bool:
    try:
        return tifffile.tiffcomment(path) == mark
    except (OSError, ValueError):
        return False


def is_free(result: Path) -> bool:
    return not (result.exists() or picture_beside(result).exists())


def is_result_of(path: Path, slide: SlideRecord) -> bool:
    try:
        record = Result(path).record()
    except StoreError:
        return False
    if record.slide.path == slide.path:
        # Other content at the same path is another slide, unless it mends one that never finished.
        return record.slide.digest == slide.digest or not (path / SCORE.path).exists()
    return record.slide.digest == slide.digest and not Path(record.slide.path).exists()
