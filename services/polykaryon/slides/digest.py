"""Identify a slide by its content, so that a result is never reused for another slide."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import xxhash

from polykaryon.errors import SlideError


def digest_files(paths: Iterable[Path], extra: str = "") -> str:
    digest = xxhash.xxh3_128(extra.encode())
    for path in paths:
        try:
            with path.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)  # type: ignore[arg-type, return-value]
        except OSError as error:
            raise SlideError(f"cannot be read: {error.strerror}") from error
    return digest.hexdigest()
