"""Identify a slide by its content, so that a result is never reused for another slide."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import xxhash

from polykaryon.errors import SlideError


def digest_files(paths: Iterable[Path]) -> str:
    """Hash the files' contents, whatever their names and order. Raises SlideError."""
    try:
        digests = {_digest(path) for path in paths}
    except OSError as error:
        raise SlideError(f"cannot be read: {error.strerror}") from error
    return xxhash.xxh3_128_hexdigest(b"".join(sorted(digests)))


def stamp_files(paths: Iterable[Path]) -> tuple[tuple[int, int], ...]:
    """Return the files' sizes and times, which tell cheaply of a change. Raises SlideError."""
    try:
        return tuple(sorted((status.st_size, status.st_mtime_ns) for status in map(Path.stat, paths)))
    except OSError as error:
        raise SlideError(f"cannot be read: {error.strerror}") from error


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).digest()
