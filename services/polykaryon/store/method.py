"""What a method is made of, in words that a report can quote."""

from typing import Any

from pydantic import BaseModel

from polykaryon.limits import FIELD_MM2
from polykaryon.store.record import ModelRecord


class Method(BaseModel, frozen=True):
    format_version: int = 1
    fingerprint: str
    """As on each score."""
    software: str
    """Polykaryon's version."""
    models: dict[str, ModelRecord] = {}
    settings: dict[str, dict[str, Any]] = {}
    """By stage."""
    field_mm2: float = FIELD_MM2
    """The area of each of the hotspot's ten fields."""
