"""Keep a service to the folders that it may read slides from."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from polykaryon.errors import AccessError

_KEY_FILE_BYTES = 1 << 20
_NAMES_A_FILE = re.compile(rb"^[^=\n]*file[^=\n]*=[ \t]*([^\0\r\n]*)", re.IGNORECASE | re.MULTILINE)


def confine(paths: Iterable[Path], roots: Sequence[Path] | None) -> None:
    """Raise AccessError unless each path, once its links and `..` are followed, is under a root.

    With None for the roots, all is allowed.
    """
    if roots is None:
        return
    allowed = [Path(os.path.realpath(root)) for root in roots]
    for path in paths:
        if not any(map(Path(os.path.realpath(path)).is_relative_to, allowed)):
            raise AccessError("the slide, or a file that it names, is outside the folders in slide_roots")


def named_files(path: Path, vendor: str | None) -> Iterator[Path]:
    """Yield the files that a slide names, without opening any. Even an error can tell of a file."""
    if vendor == "mirax":
        path = path.with_suffix("") / "Slidedat.ini"
        yield path
    elif vendor != "hamamatsu":
        return
    with path.open("rb") as file:
        keys = file.read(_KEY_FILE_BYTES)
    # NDPI, the other Hamamatsu format, is a TIFF and names no file.
    if not keys.startswith(b"II"):
        yield from (path.parent / os.fsdecode(name) for name in _NAMES_A_FILE.findall(keys))
