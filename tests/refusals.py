from contextlib import contextmanager

import grpc
import pytest

from polykaryon_client import GatewayError


@contextmanager
def refused(status, cause):
    """Expect a call, by the SDK or by a bare stub, to end with this status and name this cause."""
    with pytest.raises((GatewayError, grpc.RpcError), match=cause) as caught:
        yield
    code = caught.value.code
    assert (code() if callable(code) else code).name == status
