"""Find the slides in a folder, among all else that is kept with them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import openslide

from polykaryon.cohort.manifest import Entry
from polykaryon.errors import CohortError
from polykaryon.slides.parts import files_of
from polykaryon.text import printable

_SCANS = {
    ".svs",
    ".ndpi",
    ".scn",
    ".mrxs",
    ".vms",
    ".vmu",
    ".svslide",
    ".bif",
    ".czi",
    ".dcm",
    ".tif",
    ".tiff",
}
_IMAGES = {".png", ".jpg", ".jpeg"}
_SIDECAR = re.compile(
    r"(^|[._ -])(thumb|thumbnail|label|macro|overview)\.(png|jpe?g)$"
    r"|\.(nuclei|epithelium|tumor|multinucleated)\.tif$",
    re.IGNORECASE,
)


def read_folder(folder: Path, output: Path) -> list[Entry]:
    """Return each slide in or below a folder as a patient, named by its stem. Raises CohortError."""
    try:
        slides = list(_slides(folder, {output.resolve()}))
    except OSError as error:
        raise CohortError(f"{error.filename}: cannot be listed: {error.strerror}") from error
    if not slides:
        raise CohortError(f"{folder} holds no slide")
    stems: dict[str, Path] = {}
    for path in slides:
        if (first := stems.setdefault(printable(path.stem), path)) != path:
            raise CohortError(f"{first} and {path} have one name; say whose each is in a manifest")
    return [Entry(stem, None, path) for stem, path in stems.items()]


def _slides(folder: Path, seen: set[Path]) -> Iterator[Path]:
    seen.add(folder.resolve())
    paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    scans = {path.stem for path in paths if path.suffix.lower() in _SCANS}
    parts = {path.with_suffix("") for path in paths if path.suffix.lower() == ".mrxs"}
    # Last, so that the images that a Hamamatsu slide is made of are known by then.
    for path in sorted(paths, key=lambda path: path.suffix.lower() in _IMAGES):
        suffix = path.suffix.lower()
        if path in parts or suffix == ".zarr" or _SIDECAR.search(path.name):
            continue
        if path.is_dir():
            if path.resolve() not in seen:
                yield from _slides(path, seen)
        elif suffix in _IMAGES:
            if scans.isdisjoint(path.name[: gap.start()] for gap in re.finditer("[._ -]", path.name)):
                yield path
        # A DICOM file can have any name.
        elif (vendor := path.is_file() and openslide.OpenSlide.detect_format(path)) or suffix in _SCANS:
            parts |= _parts(path) if vendor == "dicom" or suffix in (".vms", ".vmu") else set()
            yield path


def _parts(path: Path) -> set[Path]:
    """A slide that cannot be opened is left for scoring to report."""
    with suppress(openslide.OpenSlideError, OSError), openslide.OpenSlide(path) as slide:
        return set(files_of(path, slide.properties))
    return set()
