"""Slides that are several files: which files, and whether a copy has them all."""

import os
import re
import struct
from collections.abc import Iterator, Mapping
from pathlib import Path

import openslide

from polykaryon.errors import SlideError

_DICOM_SLIDE_CLASS = b"1.2.840.10008.5.1.4.1.1.77.1.6"
_DICOM_HEADER_BYTES = 1 << 18
_SUSPECT_MPP = 0.3, 10
"""Finer than this, no model misses a level. Coarser, the image is refused as too coarse when it is used."""


def files_of(path: Path, properties: Mapping[str, str]) -> Iterator[Path]:
    """Yield every file of the slide, and none that only lies beside it."""
    if properties["openslide.vendor"] != "dicom":
        yield path
    match properties["openslide.vendor"]:
        case "mirax":
            folder = path.with_suffix("")
            yield folder / "Slidedat.ini"
            yield from _named(folder, properties, r"mirax\.(DATAFILE\.FILE_\d+|HIERARCHICAL\.INDEXFILE)")
        case "hamamatsu":
            yield from _named(path.parent, properties, r"hamamatsu\.(ImageFile.*|MapFile|OptimisationFile)")
        case "dicom":
            series = properties["dicom.SeriesInstanceUID"]
            yield from sorted(
                {path, *(other for other in path.parent.iterdir() if _is_of_series(other, series))}
            )


def check_whole(path: Path, slide: openslide.OpenSlide) -> None:
    """Raise SlideError for a partial copy, which OpenSlide opens so long as the headers are there."""
    match slide.properties["openslide.vendor"]:
        case "mirax":
            _check_mirax(path.with_suffix(""), slide.properties, slide.level_count)
        case "dicom":
            _check_dicom(slide)


def _named(folder: Path, properties: Mapping[str, str], keys: str) -> Iterator[Path]:
    named = (folder / name for key, name in properties.items() if re.fullmatch(keys, key))
    return filter(Path.is_file, named)


def _is_of_series(path: Path, series: str) -> bool:
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        header = file.read(_DICOM_HEADER_BYTES) if file.read(132).endswith(b"DICM") else b""
    uid = series.encode() + bytes(len(series) % 2)
    element = struct.pack("<HH2sH", 0x0020, 0x000E, b"UI", len(uid)) + uid
    # A report or an annotation names the series too, but has another class at its start.
    return _DICOM_SLIDE_CLASS in header[:96] and element in header


def _check_dicom(slide: openslide.OpenSlide) -> None:
    mpp = float(slide.properties.get("openslide.mpp-x", 0))
    # No file lists the series. The one sign of a lost level is that the finest here was made from another.
    if slide.properties.get("dicom.ImageType[3]") == "RESAMPLED" and _SUSPECT_MPP[0] < mpp < _SUSPECT_MPP[1]:
        raise SlideError("its finest level is missing; put every file of the DICOM series in one folder")
    # A level's last tile is at the end of its file.
    for level, (width, height) in enumerate(slide.level_dimensions):
        scale = slide.level_downsamples[level]
        slide.read_region((int((width - 1) * scale), int((height - 1) * scale)), level, (2, 2))


def _check_mirax(folder: Path, properties: Mapping[str, str], levels: int) -> None:
    index = (folder / properties["mirax.HIERARCHICAL.INDEXFILE"]).read_bytes()

    def number(at: int) -> int:
        return int.from_bytes(index[at : at + 4], "little")

    # After a version and the slide's ID, the index points to one list of pages of tiles for each level.
    lists = number(5 + len(properties["mirax.GENERAL.SLIDE_ID"]))
    needed: dict[int, int] = {}
    for level in range(levels):
        page = number(number(lists + 4 * level) + 4)
        while page:
            tiles = index[page + 8 : page + 8 + 16 * number(page)]
            for _, offset, length, file in struct.iter_unpack("<4i", tiles):
                needed[file] = max(needed.get(file, 0), offset + length)
            page = number(page + 4)
    for file, size in needed.items():
        part = folder / properties[f"mirax.DATAFILE.FILE_{file}"]
        if not part.is_file() or part.stat().st_size < size:
            raise SlideError(f"its part {part.name} is missing or cut short; copy the slide's folder again")
