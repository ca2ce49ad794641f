"""The one mapping between our errors and gRPC's statuses, in both directions."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

import grpc
from grpc import StatusCode

from polykaryon import errors

log = logging.getLogger(__name__)

_CODES: dict[type[errors.PolykaryonError], StatusCode] = {
    errors.RequestError: StatusCode.INVALID_ARGUMENT,
    errors.SlideError: StatusCode.INVALID_ARGUMENT,
    errors.CohortError: StatusCode.INVALID_ARGUMENT,
    errors.NotFoundError: StatusCode.NOT_FOUND,
    errors.IdentityError: StatusCode.UNAUTHENTICATED,
    errors.AccessError: StatusCode.PERMISSION_DENIED,
    errors.ConflictError: StatusCode.ALREADY_EXISTS,
    errors.StateError: StatusCode.FAILED_PRECONDITION,
    errors.LimitError: StatusCode.RESOURCE_EXHAUSTED,
    errors.UnavailableError: StatusCode.UNAVAILABLE,
    errors.CrashError: StatusCode.ABORTED,
    errors.StoppedError: StatusCode.CANCELLED,
}
_ERRORS = {code: kind for kind, code in reversed(_CODES.items())}
_ANSWERED = "polykaryon-answered"
"""A trailer that tells a server's own error from a connection that broke."""
_MAX_MESSAGE = 600


def code_of(error: BaseException) -> StatusCode:
    return next((code for kind, code in _CODES.items() if isinstance(error, kind)), StatusCode.INTERNAL)


@contextmanager
def as_status(context: grpc.ServicerContext) -> Iterator[None]:
    """End the call with the status for whatever the body raises."""
    try:
        yield
    except grpc.RpcError:
        raise  # The caller has gone.
    except Exception as error:
        if code_of(error) is StatusCode.INTERNAL:
            log_unexpected(error)
        context.set_trailing_metadata(((_ANSWERED, "yes"),))
        context.abort(code_of(error), errors.explain(error)[:_MAX_MESSAGE])


def error_from(call: grpc.RpcError) -> errors.PolykaryonError | None:
    """Return the error that a server ended a call with, or None if the call never got its answer."""
    if not any(trailer.key == _ANSWERED for trailer in call.trailing_metadata() or ()):
        return None
    return _ERRORS.get(call.code(), errors.PolykaryonError)(call.details())


def log_unexpected(error: BaseException) -> None:
    """Log where it happened and not its message, which can hold a file's name."""
    log.error("%s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
