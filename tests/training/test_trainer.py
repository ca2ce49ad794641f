"""Train, export and run a tiny network that marks dark squares."""

import numpy as np
import pytest
import torch

from polykaryon.inference.embedded import load_model
from polykaryon.inference.repository import ModelSpec
from polykaryon.training import trainer
from polykaryon.training.export import export
from polykaryon.training.metrics import match_instances, match_pixels
from polykaryon.training.networks import UNet, lean_encoder
from polykaryon.training.samples import Crops, Sample


def squares(seed):
    dark = np.kron(np.random.default_rng(seed).random((8, 8)) < 0.3, np.ones((12, 12), bool))
    target = dark[..., None].astype(np.float32)
    return Sample(
        np.where(dark[..., None], (90, 50, 130), (235, 200, 220)).astype(np.uint8),
        target,
        np.ones_like(target),
    )


def network():
    torch.manual_seed(0)
    return UNet(lean_encoder([8, 16], [0, 0]), [1], 1, subpixels=2)


CROPS = Crops([squares(0), squares(1)], side=32)


def test_an_exported_model_has_learned_its_task(tmp_path):
    trained = network()
    trainer.fit(trained, CROPS, trainer.Schedule(150, 4, learning_rate=0.02), tmp_path / "checkpoint.pt")
    spec = ModelSpec(
        mpp=1, stride=4, output_stride=1, context_um=8, channels=("dark",), thresholds={"dark": 0.5}
    )
    export(trained, spec, CROPS, tmp_path / "squares")
    unseen = squares(2)
    assert (
        match_pixels(load_model("squares", tmp_path).segment(unseen.pixels), unseen.target[..., 0] > 0).f1
        > 0.95
    )


def test_training_resumed_from_a_checkpoint_ends_with_the_same_weights(tmp_path, monkeypatch):
    class Interrupted(Crops):
        left = iter(range(7))

        def batch(self, size, rng):
            next(self.left)
            return super().batch(size, rng)

    monkeypatch.setattr(trainer, "_CHECKPOINT_STEPS", 5)
    schedule, unbroken, resumed = trainer.Schedule(10, 2), network(), network()
    trainer.fit(unbroken, CROPS, schedule, tmp_path / "unbroken.pt")
    with pytest.raises(StopIteration):
        trainer.fit(network(), Interrupted(CROPS.samples, 32), schedule, tmp_path / "resumed.pt")
    # Only five more batches are to be had, so starting over would fail.
    Interrupted.left = iter(range(5))
    trainer.fit(resumed, Interrupted(CROPS.samples, 32), schedule, tmp_path / "resumed.pt")
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict(), rtol=0, atol=0)


def test_instances_match_only_above_half_overlap():
    true = np.array([[1, 1, 1, 1, 0, 2, 2, 2, 2, 0, 0]])
    predicted = np.array([[7, 7, 7, 0, 0, 3, 3, 0, 0, 0, 9]])
    tally = match_instances(predicted, true)
    assert (tally.f1, tally.panoptic_quality) == (2 / 5, 2 * 0.75 / 5)
