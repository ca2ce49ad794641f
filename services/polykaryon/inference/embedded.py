"""Run a model in this process, on the CPU, with OpenVINO."""

import sys
from pathlib import Path
from queue import Empty, SimpleQueue

from polykaryon.arrays import Array
from polykaryon.errors import ModelError
from polykaryon.inference.model import Model
from polykaryon.inference.repository import SHIPPED, ModelVersion, newest_version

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
    def __init__(self, version: ModelVersion) -> None:
        super().__init__(version)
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

    def _compile(self) -> openvino.InferRequest:
        # One compiled copy for each concurrent caller: requests on a shared copy would take turns.
        try:
            compiled = openvino.Core().compile_model(self.version.graph, "CPU", _ONE_CALL_ONE_CORE)
        except RuntimeError as error:
            raise ModelError(f"{self.version.graph} is not a model that can be run") from error
        return compiled.create_infer_request()


def load_model(name: str, repository: Path = SHIPPED) -> Model:
    """Return a model's newest version. Raises ModelError."""
    return EmbeddedModel(newest_version(repository, name))
