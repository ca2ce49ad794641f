"""Which slides are whose: from a manifest, or from a folder in which each slide is a patient's."""

import os
from dataclasses import dataclass
from pathlib import Path

from polykaryon.limits import COARSEST_MPP, FINEST_MPP
from polykaryon.sheets import Sheet, read_sheet

_PATIENT, _SLIDE = ("patient", "patient id"), ("slide", "slide path", "path", "file")
_SITE, _MPP = ("site",), ("mpp", "resolution")


@dataclass(frozen=True)
class Entry:
    patient: str
    site: str | None
    slide: Path
    mpp: float | None = None


def read_manifest(path: Path) -> list[Entry]:
    """Paths start from the manifest. Raises TableError, which names the row."""
    sheet = read_sheet(path, [_PATIENT, _SLIDE])
    site, mpp = sheet.find(*_SITE), sheet.find(*_MPP)
    columns = (
        _filled(sheet, sheet.heading(*_PATIENT)),
        _sites(sheet.texts(site)) if site else [None] * len(sheet),
        [_located(text, path.parent) for text in _filled(sheet, sheet.heading(*_SLIDE))],
        sheet.numbers(mpp) if mpp else [None] * len(sheet),
    )
    entries = [Entry(*cells) for cells in zip(*columns, strict=True)]
    slides: dict[object, int] = {}
    patients: dict[str, int] = {}
    for index, entry in enumerate(entries):
        if entry.mpp is not None and not FINEST_MPP <= entry.mpp <= COARSEST_MPP:
            raise sheet.error(index, mpp, f"{entry.mpp:g} µm/px is not from {FINEST_MPP} to {COARSEST_MPP:g}")
        if (first := slides.setdefault(os.path.realpath(entry.slide), index)) != index:
            raise sheet.error(index, None, f"{entry.slide.name} is also in row {sheet.row_numbers[first]}")
        earlier = entries[first := patients.setdefault(entry.patient.casefold(), index)]
        there = f"in row {sheet.row_numbers[first]}"
        if earlier.patient != entry.patient:
            raise sheet.error(index, None, f"the patient {entry.patient!r} is {earlier.patient!r} {there}")
        if earlier.site != entry.site:
            sites = f"at {entry.site or 'no site'} here, and at {earlier.site or 'no site'} {there}"
            raise sheet.error(index, site, f"the patient {entry.patient!r} is {sites}")
    return entries


def _filled(sheet: Sheet, column: str) -> list[str]:
    texts = sheet.texts(column)
    if "" in texts:
        raise sheet.error(texts.index(""), column, "it is empty")
    return texts


def _sites(texts: list[str]) -> list[str | None]:
    """Spellings that differ in case or spacing are one site, under the first of them."""
    spellings: dict[tuple[str, ...], str] = {}
    return [spellings.setdefault(tuple(text.casefold().split()), text) or None for text in texts]


def _located(text: str, folder: Path) -> Path:
    """A manifest that was made on Windows has backslashes."""
    return folder / text if os.path.lexists(folder / text) else folder / text.replace("\\", "/")
