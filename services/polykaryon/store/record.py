"""The run record: what a result was made from, and which stages are done."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel

FORMAT_VERSION = 1
"""Of the whole result: its folders, tables, documents and this record."""


class SlideRecord(BaseModel, frozen=True):
    path: str
    digest: str
    width: int
    height: int
    mpp: tuple[float, float]


class ModelRecord(BaseModel, frozen=True):
    version: int
    digest: str


class StageRecord(BaseModel, frozen=True):
    fingerprint: str
    """Of the slide, the stage's settings and models, and the stages that it reads from."""
    settings: dict[str, Any]
    models: dict[str, ModelRecord]
    software: str
    layers: list[str]
    """The paths of what the stage writes."""
    finished: datetime | None = None
    seconds: float | None = None
    """Of the last attempt, which after a resume is not the whole."""


class RunRecord(BaseModel):
    format_version: int = FORMAT_VERSION
    slide: SlideRecord
    stages: dict[str, StageRecord] = {}

    @property
    def finished(self) -> bool:
        return bool(self.stages) and all(stage.finished for stage in self.stages.values())
