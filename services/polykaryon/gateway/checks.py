"""Refuse a malformed request, naming the field. Each function raises RequestError."""

from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from polykaryon.errors import RequestError
from polykaryon.limits import BLOCK_SIDES_PX, COARSEST_MPP, FINEST_MPP, LARGEST_FIELD_MM2, SMALLEST_FIELD_MM2
from polykaryon.runtime.messages import cutoff_in
from polykaryon.store.versioned import first_fault
from polykaryon_api.v1.jobs_pb2 import Identifiers, Order, SubmitJobRequest

Key = TypeVar("Key")
Item = TypeVar("Item")

MAX_PAGE = 500
_MAX_TEXT, _MAX_PATH, _MAX_PRIORITY = 256, 4096, 100


def submission(request: SubmitJobRequest) -> None:
    order = request.order
    if not request.request_id:
        raise RequestError("request_id is required, so that a retry cannot make a second job")
    text("request_id", request.request_id)
    identifiers(order.identifiers)
    if not (order.path or order.upload_id):
        raise RequestError("order needs a path or an upload_id")
    if order.path and (
        "\0" in order.path or len(order.path.encode()) > _MAX_PATH or not Path(order.path).is_absolute()
    ):
        raise RequestError(f"order.path must be an absolute path of up to {_MAX_PATH} bytes")
    if abs(order.priority) > _MAX_PRIORITY:
        raise RequestError(f"order.priority must be from -{_MAX_PRIORITY} to {_MAX_PRIORITY}")
    if order.HasField("mpp") and not FINEST_MPP <= order.mpp <= COARSEST_MPP:
        raise RequestError(f"order.mpp must be from {FINEST_MPP} to {COARSEST_MPP:g}")
    if order.HasField("block_px") and order.block_px not in BLOCK_SIDES_PX:
        raise RequestError(
            f"order.block_px must be a multiple of {BLOCK_SIDES_PX.step} up to {BLOCK_SIDES_PX[-1]}"
        )
    if order.HasField("field_mm2") and not SMALLEST_FIELD_MM2 <= order.field_mm2 <= LARGEST_FIELD_MM2:
        raise RequestError(f"order.field_mm2 must be from {SMALLEST_FIELD_MM2} to {LARGEST_FIELD_MM2:g}")
    _cutoff(order)
    # A newer caller's extra fields would otherwise be stored at any size, and silently not acted on.
    order.DiscardUnknownFields()


def _cutoff(order: Order) -> None:
    text("order.cutoff.method", order.cutoff.method)
    try:
        if cutoff := cutoff_in(order):
            cutoff.require(cutoff.method, order.field_mm2 or None)
    except ValidationError as error:
        raise RequestError(f"order.cutoff: {first_fault(error)}") from error


def identifiers(given: Identifiers) -> None:
    for field, value in given.ListFields():
        text(f"identifiers.{field.name}", value)


def text(name: str, value: str) -> None:
    if len(value) > _MAX_TEXT or "\0" in value:
        raise RequestError(f"{name} may have up to {_MAX_TEXT} characters, none of them NUL")


def page_size(asked: int, default: int = 100) -> int:
    if asked < 0:
        raise RequestError("page_size must not be negative")
    return min(asked or default, MAX_PAGE)


def page_start(token: str) -> int | None:
    if token and not (token.isascii() and token.isdecimal() and len(token) < 19):
        raise RequestError("page_token is not one that this gateway gave")
    return int(token) if token else None


def page(found: Mapping[Key, Item], size: int) -> tuple[list[Item], str]:
    """Return a page and the next token, from up to one item more than fits."""
    keys = list(found)[:size]
    return [found[key] for key in keys], str(keys[-1]) if len(found) > size else ""
