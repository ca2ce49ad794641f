"""Identify a slide by its content, so that a result is never reused for another slide."""

import hashlib
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import xxhash

from polykaryon.errors import SlideError


def digest_files(paths: Iterable[Path]) -> str:
    """Hash the files' contents, whatever their names and order. Raises SlideError."""
    try:
        digests = {_digest(path.absolute(), _stamp(path), path.stat().st_ctime_ns) for path in paths}
    except OSError as error:
        raise SlideError(f"cannot be read: {error.strerror}") from error
    return xxhash.xxh3_128_hexdigest(b"".join(sorted(digests)))


def stamp_files(paths: Iterable[Path]) -> tuple[tuple[int, int], ...]:
    """Return the files' sizes and times, which tell cheaply of a change. Raises SlideError."""
    try:
        return tuple(sorted(map(_stamp, paths)))
    except OSError as error:
        raise SlideError(f"cannot be read: {error.strerror}") from error


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


@lru_cache(maxsize=256)
def _digest(path: Path, *_state: object) -> bytes:
    """Remembered, since a job that waits for a part of the system opens its slide again and again."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).digest()
