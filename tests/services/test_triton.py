"""A Triton of the user's own."""

import shutil

import numpy as np
import pytest

from jobs import counts, in_small_blocks
from polykaryon.errors import ModelError, UnavailableError
from polykaryon.hosting.triton_server import triton_part
from polykaryon.inference import embedded, triton
from polykaryon.inference.configs import configs
from polykaryon.inference.repository import SHIPPED
from polykaryon.rpc.channels import Peer
from polykaryon.rpc.config import Config
from servers import connect, free_address, process, until, up


def test_a_model_is_the_version_that_triton_really_serves(stack, drawing, tmp_path):
    model = shutil.copytree(SHIPPED / "tumor", tmp_path / "models" / "tumor")
    shutil.copytree(SHIPPED / "epithelium" / "1", model / "7")
    (model / "config.pbtxt").write_text(configs(model)["config.pbtxt"])
    undescribed = shutil.copytree(SHIPPED / "epithelium", tmp_path / "models" / "epithelium")
    shutil.copytree(undescribed / "1", undescribed / "2")
    tls, address = Config.load(stack.folder / "services.toml").tls, free_address()
    part, server = triton_part(model.parent, address, tls, tmp_path, print), Peer(address, **dict(tls))

    def loaded():
        try:
            return triton.load_model("tumor", server)
        except UnavailableError:
            return None

    with process(part.command, tmp_path / "log", env=part.variables):
        served, batch = until(loaded), np.stack([drawing.pixels[::4, ::4][:256, :256]] * 3)
        assert served.version.version == 7
        assert served.version.digest != embedded.load_model("tumor").version.digest
        assert (served.run(batch) == embedded.load_model("epithelium").run(batch)).all()
        with pytest.raises(ModelError, match="no model named 'nuclei'"):
            triton.load_model("nuclei", server)
        with pytest.raises(ModelError, match="does not describe version 2"):
            triton.load_model("epithelium", server)
    with pytest.raises(UnavailableError):
        served.run(batch)


def test_up_takes_a_triton_that_is_already_running(stack, slide, embedded, environment, tmp_path):
    tls, address = Config.load(stack.folder / "services.toml").tls, free_address()
    part = triton_part(SHIPPED, address, tls, tmp_path, print)
    plain = [option for option in part.command if "ssl" not in option]
    with (
        process(plain, tmp_path / "log", env=part.variables),
        up(tmp_path / "site", stack.slides, environment, "--triton", address) as site,
        connect(site.profile) as client,
    ):
        assert not (site.folder / "run" / "triton.pid").exists()
        assert counts(client.wait(client.submit(in_small_blocks(slide)).id)) == embedded["counts"]
