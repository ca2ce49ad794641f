"""A service refuses to start with settings that are wrong or unsafe."""

import shutil
import tomllib

import pytest

from polykaryon.errors import ConfigError
from polykaryon.hosting.credentials import make_credentials
from polykaryon.hosting.local_settings import write_services
from polykaryon.rpc.config import Config, is_loopback
from polykaryon_client import ClientError, Profile
from running import polykaryon
from servers import free_address, write_config

TLS = {"ca": "keys/services-ca.crt", "certificate": "keys/polykaryon.crt", "key": "keys/polykaryon.key"}
CALLERS = [{"name": "lims", "roles": ["read"]}]
EVERYWHERE = ["--listen", "0.0.0.0:0"]


@pytest.mark.parametrize(
    ("command", "tables", "cause"),
    [
        (["tiling", *EVERYWHERE], {}, "need [tls]"),
        (["scheduler", *EVERYWHERE], {"scheduler": "127.0.0.1:1"}, "need [tls]"),
        (["worker", *EVERYWHERE], {"scheduler": "127.0.0.1:1"}, "need [tls]"),
        (["gateway", *EVERYWHERE], {"gateway": {"callers": CALLERS}}, "need [tls]"),
        (["gateway", *EVERYWHERE], {"tls": TLS}, "gateway.callers"),
        (["gateway"], {"tls": TLS, "gateway": {"callers_ca": TLS["ca"]}}, "must not be tls.ca"),
        (["tumour"], {}, "no stage named 'tumour'"),
    ],
)
def test_a_service_does_not_start(command, tables, cause, tmp_path):
    make_credentials(tmp_path / "keys")
    run = polykaryon(
        "serve", *command, "--config", write_config(tmp_path / "services.toml", **tables), timeout=60
    )
    assert (run.returncode, len(run.stderr.splitlines())) == (1, 1)
    assert cause in run.stderr


def test_pixels_do_not_leave_the_machine_in_the_clear():
    with pytest.raises(ConfigError, match=r"set triton\.ca"):
        Config(triton={"address": "triton.example:8001"}).triton_peer()


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("localhost:1", True),
        ("[::1]:1", True),
        ("[::]:1", False),
        ("ipv4:127.0.0.1:1,0.0.0.0:2", False),
        ("127.0.0.1.example:1", False),
    ],
)
def test_loopback_is_told_from_the_rest(target, expected):
    assert is_loopback(target) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("slide_root = []", "slide_root: Extra"),
        ("[[gateway.callers]]\nname = 'a'\nroles = ['write']", "gateway.callers.0.roles.0"),
        ("[tls]\nca = 'absent'", "tls.ca"),
        ("uploads = 's3://bucket'", "uploads"),
        ("scheduler = 'localhost:99999'", "scheduler"),
        ("slide_roots = ['']", "slide_roots.0"),
        ("results = ", "line 1|end of document"),
    ],
)
def test_a_wrong_setting_is_named(text, cause, tmp_path):
    (tmp_path / "services.toml").write_text(text)
    with pytest.raises(ConfigError, match=cause):
        Config.load(tmp_path / "services.toml")


def test_files_saved_on_windows_are_read_and_paths_start_from_them(tmp_path):
    (tmp_path / "services.toml").write_text("slide_roots = ['slides']\r\n", encoding="utf-8-sig")
    config = Config.load(tmp_path / "services.toml")
    assert (config.slide_roots, config.gateway.database) == (
        [tmp_path / "slides"],
        str(tmp_path / "jobs.sqlite"),
    )
    (tmp_path / "token").write_text("secret\r\n", encoding="utf-8-sig")
    (tmp_path / "profile.toml").write_text("address = 'a:1'\r\ntoken_file = 'token'", encoding="utf-8-sig")
    assert Profile.load(tmp_path / "profile.toml") == Profile("a:1", token="secret")
    (tmp_path / "profile.toml").write_text("adress = 'a:1'")
    with pytest.raises(ClientError, match="adress"):
        Profile.load(tmp_path / "profile.toml")


def test_a_gateway_that_is_not_there_gives_one_line(tmp_path):
    profile = write_config(tmp_path / "profile.toml", address=free_address())
    run = polykaryon("score", "a.svs", "-o", tmp_path, "--profile", profile)
    assert (run.returncode, len(run.stderr.splitlines()), "cannot be reached" in run.stderr) == (1, 1, True)


def test_up_keeps_the_users_callers_and_drops_a_replaced_token(tmp_path):
    old = write_services(tmp_path, [tmp_path], None, None)
    tables = tomllib.loads((tmp_path / "services.toml").read_text())
    tables["gateway"]["callers"] += CALLERS
    write_config(tmp_path / "services.toml", **tables)
    shutil.rmtree(tmp_path / "credentials")
    new = write_services(tmp_path, [tmp_path], None, None)
    assert [caller.name for caller in new.gateway.callers] == ["admin", "lims"]
    assert new.gateway.callers[0].token_sha256 != old.gateway.callers[0].token_sha256
    assert new.gateway.listen == old.gateway.listen
