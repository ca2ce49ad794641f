"""Run a model in this process, on the CPU, with OpenVINO."""

import sys
from pathlib import Path
from queue import Empty, SimpleQueue

from polykaryon.arrays import Array
from polykaryon.errors import ModelError
from polykaryon.inference.model import Model
from polykaryon.inference.repository import GRAPH_FILE, SHIPPED, read_version, versions

# Importing openvino reports home and writes ~/intel, unless this module fails to import.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino  # noqa: E402

_ONE_CALL_ONE_CORE = {
    # Blocks are what runs in parallel, so a call stays on its caller's thread.
    "INFERENCE_NUM_THREADS": 1,
    "ENABLE_CPU_PINNING": False,
    # The default is bf16 or f16 on some processors, which would make counts depend on the machine.
    "INFERENCE_PRECISION_HINT": "f32",
}


class EmbeddedModel(Model):
    def __init__(self, folder: Path) -> None:
        super().__init__(read_version(folder))
        self.graph = folder / GRAPH_FILE
        self._idle: SimpleQueue[openvino.InferRequest] = SimpleQueue()

    def run(self, batch: Array) -> Array:
        try:
            request = self._idle.get_nowait()
        except Empty:
            request = self._compile()
        try:
            maps: Array = request.infer([batch], share_inputs=True)[0]
            return maps
        finally:
            self._idle.put(request)

    def rest(self) -> None:
        self._idle = SimpleQueue()

    def __reduce__(self) -> tuple[object, ...]:
        return _same_model, (self.graph.parent, self.version.digest)

    def _compile(self) -> openvino.InferRequest:
        # One compiled copy for each concurrent caller: requests on a shared copy would take turns.
        try:
            compiled = openvino.Core().compile_model(self.graph, "CPU", _ONE_CALL_ONE_CORE)
        except RuntimeError as error:
            raise ModelError(f"{self.graph} is not a model that can be run") from error
        return compiled.create_infer_request()


def _same_model(folder: Path, digest: str) -> EmbeddedModel:
    model = EmbeddedModel(folder)
    if model.version.digest != digest:
        raise ModelError(f"{folder} is not the same on the worker as on the stage")
    return model


def load_model(name: str, repository: Path = SHIPPED) -> EmbeddedModel:
    """Return a model's newest version. Raises ModelError."""
    return EmbeddedModel(versions(repository / name)[-1])
