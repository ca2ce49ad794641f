"""The files that tell Triton how to serve a model."""

import json
from pathlib import Path

from polykaryon.inference.repository import INPUT, OUTPUT, read_version, versions

SPEC_KEY, DIGEST_KEY = "polykaryon_spec_{version}", "polykaryon_digest_{version}"

_COMMON = """\
name: "{name}"
backend: "onnxruntime"
max_batch_size: {max_batch}
input [{{ name: "{input}", data_type: TYPE_UINT8, dims: [-1, -1, 3] }}]
output [{{ name: "{output}", data_type: TYPE_UINT8, dims: [{channels}, -1, -1] }}]
"""
_DEVICES = {
    # A processor gains nothing by waiting for a batch to fill.
    "config.pbtxt": """\
dynamic_batching {}
instance_group [{ kind: KIND_CPU, count: 2 }]
""",
    "configs/gpu.pbtxt": """\
dynamic_batching { max_queue_delay_microseconds: 1000 }
instance_group [{ kind: KIND_GPU, count: 2 }]
parameters { key: "cudnn_conv_algo_search", value: { string_value: "1" } }
""",
}


def configs(model: Path) -> dict[str, str]:
    """Return each file's text. The parameters tell a client what it would otherwise read from the folder."""
    found = [read_version(folder) for folder in versions(model)]
    spec = found[-1].spec
    common = _COMMON.format(
        name=model.name, max_batch=spec.max_batch, input=INPUT, output=OUTPUT, channels=len(spec.channels)
    )
    parameters = {SPEC_KEY.format(version=v.version): v.spec.model_dump_json() for v in found}
    parameters |= {DIGEST_KEY.format(version=v.version): v.digest for v in found}
    ours = "".join(
        f'parameters {{ key: "{key}", value: {{ string_value: {json.dumps(value)} }} }}\n'
        for key, value in parameters.items()
    )
    return {name: common + device + ours for name, device in _DEVICES.items()}
