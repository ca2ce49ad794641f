"""What `cohort score` leaves in its folder: a table by slide, a table by patient, and the method."""

import csv
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import ValidationError

from polykaryon.errors import CohortError
from polykaryon.store import files, versioned
from polykaryon.store.columns import FURTHER_COLUMNS, INDEX_COLUMNS, cells_of, score_from
from polykaryon.store.cutoff import Threshold
from polykaryon.store.documents import Score
from polykaryon.store.indices import pool, why_unusable
from polykaryon.store.method import Method
from polykaryon.store.risk import with_risk

SLIDES_FILE, PATIENTS_FILE, METHOD_FILE = "slides.csv", "patients.csv", "method.json"
_SCORE_COLUMNS = INDEX_COLUMNS + FURTHER_COLUMNS
_SLIDE_COLUMNS = ("patient", "site", "slide", *_SCORE_COLUMNS, "result", "picture", "path")
_PATIENT_COLUMNS = ("patient", "site", "slides", "pooled_slides", *_SCORE_COLUMNS)
# A spreadsheet would run these. Text that already has the guard gets one more, so that it can be undone.
_FORMULA = re.compile(r"'*\s*[=+\-@]")
_Row = TypeVar("_Row")


@dataclass(frozen=True)
class SlideScore:
    patient: str
    site: str | None
    slide: str
    """The file's name."""
    score: Score
    result: str | None = None
    picture: str | None = None
    """Like `result`, relative to the folder."""
    path: str | None = None


@dataclass(frozen=True)
class PatientScore:
    patient: str
    site: str | None
    slides: int
    score: Score
    pooled_slides: int
    """Those that `score` is made from: all that can be judged, unless one failed."""

    @property
    def status(self) -> Literal["scored", "insufficient", "incomplete"]:
        return "incomplete" if self.score.status == "failed" else self.score.status


def pool_patients(slides: Iterable[SlideScore], cutoff: Threshold | None = None) -> list[PatientScore]:
    """Raises CohortError if the slides' methods differ, or the cutoff is for another."""
    groups: defaultdict[str, list[SlideScore]] = defaultdict(list)
    for slide in slides:
        groups[slide.patient].append(slide)
    require_one_method(slide.score for own in groups.values() for slide in own)
    return [_pooled(own, cutoff) for own in groups.values()]


def _pooled(own: Sequence[SlideScore], cutoff: Threshold | None) -> PatientScore:
    score = with_risk(pool([slide.score for slide in own]), cutoff)
    usable = sum(not why_unusable(slide.score) for slide in own) if score.counts else 0
    return PatientScore(own[0].patient, own[0].site, len(own), score, usable)


def require_one_method(scores: Iterable[Score]) -> None:
    """Raise CohortError unless these can be compared."""
    done = [score for score in scores if score.status != "failed"]
    if len(methods := {str(score.method) for score in done}) > 1:
        raise CohortError(
            f"slides scored by different methods cannot share a cohort: {', '.join(sorted(methods))}; "
            "score them all again with the same models"
        )
    if len(areas := {score.hotspot.field_mm2 for score in done if score.hotspot}) > 1:
        raise CohortError(f"hotspots of different field areas cannot share a cohort: {sorted(areas)} mm²")


def write_scores(
    folder: Path, slides: Sequence[SlideScore], method: Method | None, cutoff: Threshold | None = None
) -> list[PatientScore]:
    """Write the three files, and return the patients. `method` is None if every slide failed.

    Raises CohortError.
    """
    patients = pool_patients(slides, cutoff)
    if method:
        versioned.save(method, folder / METHOD_FILE)
    else:
        files.remove(folder / METHOD_FILE)
    by_slide = (vars(slide) | cells_of(with_risk(slide.score, cutoff)) for slide in slides)
    _write(folder / SLIDES_FILE, _SLIDE_COLUMNS, by_slide)
    by_patient = (vars(each) | cells_of(each.score) | {"status": each.status} for each in patients)
    _write(folder / PATIENTS_FILE, _PATIENT_COLUMNS, by_patient)
    return patients


def require_replaceable(folder: Path) -> None:
    """Raise CohortError if `write_scores` would replace a user's own file, or columns added to ours."""
    for name, columns in (SLIDES_FILE, _SLIDE_COLUMNS), (PATIENTS_FILE, _PATIENT_COLUMNS), (METHOD_FILE, ()):
        try:
            if (path := folder / name).exists():
                ours = {"h_and_e"} <= set(_rows(path)[0]) <= set(columns) if columns else read_method(folder)
                if not ours:
                    raise CohortError
        except CohortError as error:
            raise CohortError(
                f"{path} is not as `polykaryon cohort score` wrote it; move it, or choose another folder"
            ) from error


def read_slides(folder: Path) -> list[SlideScore]:
    """Raises CohortError."""

    def slide(row: Mapping[str, str]) -> SlideScore:
        places = (row[name] or None for name in ("result", "picture", "path"))
        return SlideScore(row["patient"], row["site"] or None, row["slide"], score_from(row), *places)

    slides = _read(folder / SLIDES_FILE, _SLIDE_COLUMNS, slide)
    require_one_method(each.score for each in slides)
    return slides


def read_patients(folder: Path) -> list[PatientScore]:
    """Raises CohortError."""
    seen = set[str]()

    def patient(row: Mapping[str, str]) -> PatientScore:
        if row["patient"] in seen:
            raise ValueError(f"the patient {row['patient']!r} is listed twice")
        seen.add(row["patient"])
        score = score_from({**row, "status": row["status"].replace("incomplete", "failed")})
        return PatientScore(
            row["patient"], row["site"] or None, int(row["slides"]), score, int(row["pooled_slides"])
        )

    patients = _read(folder / PATIENTS_FILE, _PATIENT_COLUMNS, patient)
    require_one_method(each.score for each in patients)
    return patients


def read_method(folder: Path) -> Method:
    """Raises CohortError."""
    return versioned.load(Method, folder / METHOD_FILE, "a method from `polykaryon cohort score`")


def _write(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    try:
        with files.replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
            # Quotes tell a spreadsheet that 00123 is text.
            writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
            writer.writerow(columns)
            writer.writerows([_guarded(row[column]) for column in columns] for row in rows)
    except OSError as error:
        raise CohortError(f"{path}: cannot be written: {error.strerror}") from error


def _guarded(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _rows(path: Path) -> list[list[str]]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            return list(csv.reader(file)) or [[]]
    except OSError as error:
        raise CohortError(f"{path}: {error.strerror}; `polykaryon cohort score -o` writes it") from error
    except (UnicodeError, csv.Error) as error:
        raise CohortError(f"{path} is not as `polykaryon cohort score` wrote it: {error}") from error


def _read(path: Path, columns: Sequence[str], parse: Callable[[Mapping[str, str]], _Row]) -> list[_Row]:
    header, *rows = _rows(path)
    if missing := [column for column in columns if column not in header]:
        raise CohortError(f"{path} is not as `polykaryon cohort score` wrote it: no column {missing[0]!r}")
    parsed = []
    for number, row in enumerate(rows, 2):
        cells = [cell.removeprefix("'") if _FORMULA.match(cell) else cell for cell in row]
        try:
            if any(cells):
                if len(cells) != len(header):
                    raise ValueError(f"it has {len(cells)} cells, and the header {len(header)}")
                parsed.append(parse(dict(zip(header, cells, strict=True))))
        except ValueError as error:
            fault = versioned.first_fault(error) if isinstance(error, ValidationError) else error
            raise CohortError(f"{path}, row {number}: {fault}") from error
    return parsed
