"""Our nuclei network on each engine, and the networks that a user would otherwise run.

Each runs on one core, on the same tissue, without decoding or post-processing. The other
networks have random weights, which take the same time as trained ones.
"""

import runpy
import time
from collections.abc import Callable
from importlib.metadata import distribution
from itertools import pairwise

import torch
from torch import nn

from benchmarks.bench import Bench, show
from polykaryon.geometry import Box
from polykaryon.inference.embedded import load_model
from polykaryon.slides import open_slide
from polykaryon.training import weights
from polykaryon.training.export import Served, write_onnx

_SIDE_UM = 256


class Pix2PixGenerator(nn.Module):
    """The U-Net of Isola et al. (2017), which the MuNI paper's GANs build on."""

    def __init__(self) -> None:
        super().__init__()
        widths = [3, 64, 128, 256, 512, 512, 512, 512, 512]
        self.down = nn.ModuleList(
            nn.Sequential(nn.Conv2d(a, b, 4, 2, 1), nn.BatchNorm2d(b), nn.LeakyReLU(0.2))
            for a, b in pairwise(widths)
        )
        self.up = nn.ModuleList(
            nn.Sequential(
                nn.ConvTranspose2d(a * (2 if level else 1), b, 4, 2, 1), nn.BatchNorm2d(b), nn.ReLU()
            )
            for level, (a, b) in enumerate(pairwise(reversed(widths)))
        )

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        skips = []
        for level in self.down:
            skips.append(features := level(features))
        features = self.up[0](skips.pop())
        for level in self.up[1:]:
            features = level(torch.cat([features, skips.pop()], 1))
        return features


def run(bench: Bench) -> None:
    # Imported after our own modules, which turn their telemetry off.
    import onnxruntime
    import openvino

    # Only the network's own file: the package around it imports a dozen libraries.
    source = distribution("instanseg-torch").locate_file("instanseg/utils/models/InstanSeg_UNet.py")
    instanseg = runpy.run_path(str(source))["InstanSeg_UNet"](3, [[2, 2, 1]])

    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    with open_slide(bench.slide(1)) as slide:
        tissue = {mpp: slide.read(Box(2, 2, 1, 1, _SIDE_UM).at(mpp)).copy()[None] for mpp in (0.25, 0.5)}
    shipped, floats = load_model("nuclei"), bench.scratch / "float.onnx"
    network, _ = weights.load(shipped.graph.parent)
    write_onnx(Served(network), torch.from_numpy(tissue[0.5]), floats)

    def on_onnxruntime(graph: object) -> Callable[[], object]:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(graph, options)
        return lambda: session.run(None, {"pixels": tissue[0.5]})

    def on_openvino(precision: str) -> Callable[[], object]:
        options = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": precision}
        compiled = openvino.Core().compile_model(floats, "CPU", options)
        return lambda: compiled(tissue[0.5])

    def on_torch(module: nn.Module, mpp: float) -> Callable[[], object]:
        module.eval().to(memory_format=torch.channels_last)
        return lambda: module(torch.from_numpy(tissue[mpp]).permute(0, 3, 1, 2) / 255)

    calls = {
        "ours, OpenVINO int8 (shipped)": lambda: shipped.run(tissue[0.5]),
        "ours, OpenVINO bf16": on_openvino("bf16"),
        "ours, OpenVINO fp32": on_openvino("f32"),
        "ours, ONNX Runtime int8": on_onnxruntime(shipped.graph),
        "ours, ONNX Runtime fp32": on_onnxruntime(floats),
        "ours, torch fp32": on_torch(network, 0.5),
        "InstanSeg's U-Net at 0.5 µm/px, torch fp32": on_torch(instanseg, 0.5),
        "pix2pix generator at 0.25 µm/px, torch fp32": on_torch(Pix2PixGenerator(), 0.25),
    }
    rates = {label: _mm2_per_second(call) for label, call in calls.items()}
    for label, rate in rates.items():
        show(label, f"{rate:.3g} mm²/s", f"{next(iter(rates.values())) / rate:.1f} × the shipped one's time")


def _mm2_per_second(call: Callable[[], object]) -> float:
    call()
    calls, started = 0, time.perf_counter()
    while (seconds := time.perf_counter() - started) < 2:
        call()
        calls += 1
    return calls * (_SIDE_UM / 1000) ** 2 / seconds
