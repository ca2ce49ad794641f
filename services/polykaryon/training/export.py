"""Write a trained network into a model repository, quantised to int8."""

import shutil
import tempfile
import warnings
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from onnxruntime import quantization
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional

from polykaryon.arrays import Array
from polykaryon.inference.configs import write_configs
from polykaryon.inference.repository import GRAPH_FILE, INPUT, OUTPUT, SPEC_FILE, ModelSpec
from polykaryon.training.networks import UNet, density
from polykaryon.training.samples import Crops

FLOAT_FILE = "float.safetensors"


class Served(nn.Module):
    """A network with the bytes-in, bytes-out interface that `ModelSpec` describes."""

    def __init__(self, network: UNet) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor) -> Tensor:
        maps = (self.network.packed_logits(density(pixels)).sigmoid() * 255).to(torch.uint8)
        subpixels = self.network.subpixels
        return maps if subpixels == 1 else functional.pixel_shuffle(maps, subpixels)


def export(network: UNet, spec: ModelSpec, crops: Crops, folder: Path) -> None:
    """Write version 1 of the model at `folder`, with activation ranges taken from `crops`."""
    rng = np.random.default_rng(0)
    calibration = [crops.batch(8, rng)[0] for _ in range(24)]
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        version, graph = Path(scratch, "1"), Path(scratch, "float.onnx")
        version.mkdir()
        write_onnx(Served(network), torch.from_numpy(calibration[0]), graph)
        _quantise(graph, version / GRAPH_FILE, calibration)
        (version / SPEC_FILE).write_text(spec.model_dump_json(indent=2) + "\n")
        # Kept so that the model can be fine-tuned.
        weights = {key: value.contiguous() for key, value in network.state_dict().items()}
        halved = {key: value.half() if value.ndim > 1 else value for key, value in weights.items()}
        save_file(halved, version / FLOAT_FILE)
        shutil.rmtree(folder / "1", ignore_errors=True)
        version.rename(folder / "1")
    write_configs(folder)


def write_onnx(served: nn.Module, example: Tensor, path: Path) -> None:
    axes = {INPUT: {0: "batch", 1: "height", 2: "width"}, OUTPUT: {0: "batch", 2: "rows", 3: "columns"}}
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(
            served.eval(),
            (example,),
            path,
            input_names=[INPUT],
            output_names=[OUTPUT],
            dynamic_axes=axes,
            opset_version=17,
            dynamo=False,
        )


def _quantise(source: Path, target: Path, calibration: Iterable[Array]) -> None:
    feeds = ({INPUT: batch} for batch in calibration)
    quantization.quantize_static(
        source,
        target,
        SimpleNamespace(get_next=lambda: next(feeds, None)),
        op_types_to_quantize=["Conv", "Relu", "Add", "Resize", "MaxPool"],
        # Rounded logits would coarsen every confidence, and cost more time than they save.
        nodes_to_exclude=["/head/Conv"],
        activation_type=quantization.QuantType.QUInt8,
        per_channel=True,
        # Eight-bit weights overflow on processors without VNNI, and would give other counts there.
        reduce_range=True,
        extra_options={"CalibMovingAverage": True},
    )
