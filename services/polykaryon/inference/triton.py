"""Run a model on a Triton server."""

import atexit
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
import tritonclient.grpc as triton
from pydantic import ValidationError

from polykaryon.arrays import Array
from polykaryon.errors import CrashError, ModelError, UnavailableError
from polykaryon.inference.configs import DIGEST_KEY, SPEC_KEY
from polykaryon.inference.model import Model
from polykaryon.inference.repository import INPUT, OUTPUT, ModelSpec, ModelVersion
from polykaryon.rpc.channels import Peer

_ASK_S, _INFER_S = 10, 300
# A version that has gone is NOT_FOUND. Starting the stage again picks up the one that replaced it.
_PASSING = ("UNAVAILABLE", "DEADLINE_EXCEEDED", "CANCELLED", "NOT_FOUND")


class TritonModel(Model):
    """Only a reference, so it is sent to Dask workers as it is."""

    def __init__(self, server: Peer, version: ModelVersion) -> None:
        super().__init__(version)
        self._server = server

    def run(self, batch: Array) -> Array:
        most = self.spec.max_batch
        if len(batch) > most:
            return np.concatenate(
                [self.run(batch[start : start + most]) for start in range(0, len(batch), most)]
            )
        pixels = triton.InferInput(INPUT, batch.shape, "UINT8").set_data_from_numpy(batch)
        with _errors(self.version.name):
            # Asking for the version by number means that no other can serve in its place.
            reply = _client(self._server).infer(
                self.version.name, [pixels], str(self.version.version), client_timeout=_INFER_S
            )
        maps: Array = reply.as_numpy(OUTPUT)
        return maps

    def rest(self) -> None:
        """The memory is the server's."""


def load_model(name: str, server: Peer) -> TritonModel:
    """Return the newest version that the server has ready. Raises ModelError or UnavailableError."""
    client = _client(server)
    with _errors(name):
        if not client.is_model_ready(name, client_timeout=_ASK_S) and client.is_server_ready(
            client_timeout=_ASK_S
        ):
            raise ModelError(f"Triton has no model named {name!r}")
        number = max(map(int, client.get_model_metadata(name, client_timeout=_ASK_S).versions))
        parameters = client.get_model_config(name, str(number), client_timeout=_ASK_S).config.parameters
    spec_text, digest = (
        parameters[key.format(version=number)].string_value for key in (SPEC_KEY, DIGEST_KEY)
    )
    try:
        spec = ModelSpec.model_validate_json(spec_text)
    except ValidationError as error:
        raise ModelError(f"Triton's config.pbtxt for {name!r} does not describe version {number}") from error
    return TritonModel(server, ModelVersion(name, number, spec, digest))


@cache
def _client(server: Peer) -> triton.InferenceServerClient:
    unlimited = [("grpc.max_send_message_length", -1), ("grpc.max_receive_message_length", -1)]
    options = [*server.options(), *unlimited]
    return triton.InferenceServerClient(server.address, creds=server.credentials(), channel_args=options)


# Left to the interpreter's exit, a client would be closed after gRPC itself has gone.
atexit.register(_client.cache_clear)


@contextmanager
def _errors(name: str) -> Iterator[None]:
    try:
        yield
    except triton.InferenceServerException as error:
        if str(error.status()).endswith(_PASSING):
            raise UnavailableError(f"Triton cannot serve {name!r} just now") from error
        # It may be out of memory, or have lost a process of its own, through this input or another.
        raise CrashError(f"Triton failed to run {name!r}: {error.message()}") from error
