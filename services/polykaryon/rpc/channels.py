"""How one of our processes reaches another over gRPC."""

from dataclasses import dataclass
from pathlib import Path

import grpc

SERVICE_NAME = "polykaryon"
"""The name in the certificate that the services share, whatever address one is reached at."""

KEEPALIVE_MS = 10_000


@dataclass(frozen=True)
class Peer:
    address: str
    """A gRPC target. Calls take turns over all that it resolves to."""
    ca: Path | None = None
    certificate: Path | None = None
    key: Path | None = None
    name: str | None = None
    """What its certificate must say, if not its address."""

    def credentials(self) -> grpc.ChannelCredentials | None:
        if self.ca is None:
            return None
        return grpc.ssl_channel_credentials(
            *(path.read_bytes() if path else None for path in (self.ca, self.key, self.certificate))
        )

    def options(self) -> list[tuple[str, object]]:
        return [
            ("grpc.lb_policy_name", "round_robin"),
            # The default grows to two minutes, and a job would wait that long for a part that is back.
            ("grpc.initial_reconnect_backoff_ms", 200),
            ("grpc.max_reconnect_backoff_ms", 2000),
            # A proxy named in the environment is for the internet, and must not see slides.
            ("grpc.enable_http_proxy", 0),
            *([("grpc.ssl_target_name_override", self.name)] if self.name else []),
        ]

    def connect(self) -> grpc.Channel:
        """Return a channel to one of our own servers, which notices a peer that has silently gone."""
        options = [
            *self.options(),
            ("grpc.keepalive_time_ms", KEEPALIVE_MS),
            ("grpc.http2.max_pings_without_data", 0),
        ]
        if credentials := self.credentials():
            return grpc.secure_channel(self.address, credentials, options)
        return grpc.insecure_channel(self.address, options)
