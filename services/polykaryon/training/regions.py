"""Train the epithelium and tumour models as one network, export each, and measure them."""

import copy
import logging

from torch import nn

from polykaryon.inference.embedded import load_model
from polykaryon.inference.repository import ModelSpec
from polykaryon.training import command
from polykaryon.training.export import export
from polykaryon.training.networks import UNet, conv, resnet18_encoder
from polykaryon.training.region_data import Split
from polykaryon.training.region_evaluation import measure
from polykaryon.training.region_labels import CHANNELS, MPP
from polykaryon.training.region_samples import training_samples
from polykaryon.training.samples import Crops
from polykaryon.training.trainer import Schedule, fit

log = logging.getLogger("polykaryon.training")

# By the side of the crops. Small ones teach the most for their cost, but every pixel in them sees the
# padding, which on a slide none does; so the last steps are on large ones, and the very last against JPEG.
SCHEDULES = {
    128: Schedule(steps=13_000, batch=16, learning_rate=2e-3),
    224: Schedule(steps=900, batch=8, learning_rate=2.5e-4, seed=1),
    192: Schedule(steps=700, batch=8, learning_rate=2e-4, seed=2, steadiness=8),
}
# Chosen on the validation patients.
THRESHOLDS = {"epithelium": 0.4, "tumor": 0.5}


def spec(channel: str) -> ModelSpec:
    thresholds = {channel: THRESHOLDS[channel]}
    return ModelSpec(
        mpp=MPP, stride=16, output_stride=4, context_um=164, channels=(channel,), thresholds=thresholds
    )


def network() -> UNet:
    *fine, coarse = resnet18_encoder([1, 1, 1])
    return UNet([*fine, nn.Sequential(coarse, conv(256, 128))], [1], len(CHANNELS), subpixels=2)


def one_channel(trained: UNet, channel: str) -> UNet:
    """Return a copy of the network whose head gives only this channel."""
    single = copy.deepcopy(trained)
    single.head = nn.Conv2d(trained.head.in_channels, trained.subpixels**2, 1)
    index = CHANNELS.index(channel)
    head = trained.head.state_dict()
    single.head.load_state_dict({key: value.chunk(len(CHANNELS))[index] for key, value in head.items()})
    return single


def main() -> None:
    folders = command.start(__doc__)
    samples = list(training_samples(folders.data))
    trained = network()
    for side, schedule in SCHEDULES.items():
        crops = Crops(samples, side, max_zoom=1.3, jitter=0.25, stain_strength=1.2)
        fit(trained, crops, schedule, folders.checkpoints / f"regions-{side}.pt")
    for channel in CHANNELS:
        export(one_channel(trained, channel), spec(channel), crops, folders.repository / channel)
    epithelium, tumor = (load_model(channel, folders.repository) for channel in CHANNELS)
    for split in (Split.VALIDATION, Split.TEST):
        for name, value in measure(epithelium, tumor, folders.data, split).items():
            log.info("%s, %s: %.3f", split.value, name, value)


if __name__ == "__main__":
    main()
