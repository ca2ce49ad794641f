"""Try a call again while the gateway is out of reach."""

import asyncio
import random
import time

import grpc
from grpc import StatusCode

from polykaryon_client.errors import GatewayError

# A gateway that stops, or ends an hour-old stream, cancels it. A task's own cancellation is not an RpcError.
_PASSING = (StatusCode.UNAVAILABLE, StatusCode.DEADLINE_EXCEEDED, StatusCode.CANCELLED)
_BUSY = "Concurrent RPC limit exceeded"
_FIRST_S, _LONGEST_S = 0.1, 2.0


class Retry:
    def __init__(self, patience_s: float) -> None:
        self._patience_s = patience_s
        self.progressed()

    def progressed(self) -> None:
        """Patience starts afresh at the next failure."""
        self._since: float | None = None
        self._delay_s = _FIRST_S

    async def after(self, error: grpc.aio.AioRpcError) -> None:
        """Wait until it is time to try again, or raise GatewayError."""
        self._since = self._since or time.monotonic()
        message = error.details() or error.code().name
        # No amount of waiting mends a certificate.
        mistrusted = "CERTIFICATE_VERIFY_FAILED" in message or "verification check failed" in message.lower()
        passing = (error.code() in _PASSING and not mistrusted) or message.startswith(_BUSY)
        if not passing or time.monotonic() - self._since >= self._patience_s:
            raise GatewayError(error.code(), message) from error
        await asyncio.sleep(self._delay_s * random.uniform(0.5, 1))
        self._delay_s = min(2 * self._delay_s, _LONGEST_S)
