"""What the SDK raises."""

import grpc


class ClientError(Exception):
    """The profile cannot be used, or the gateway's answer cannot."""


class GatewayError(ClientError):
    """The gateway refused a call, or stayed out of reach. The message names the cause."""

    def __init__(self, code: grpc.StatusCode, message: str) -> None:
        super().__init__(message)
        self.code = code
