import hashlib
from contextlib import ExitStack
from dataclasses import replace
from types import SimpleNamespace

import pytest

from polykaryon.hosting.credentials import issue, make_credentials
from polykaryon_client import Profile
from servers import connect, free_address, serve, write_config

ROLES = {"lims": ["submit", "read"], "scanner": ["submit"], "viewer": ["read"], "admin": ["admin"]}


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    """A gateway whose stages are not running, so its jobs wait."""
    folder = tmp_path_factory.mktemp("gateway")
    make_credentials(keys := folder / "keys")
    for name in "viewer", "stranger":
        issue(keys, name, "callers-ca")
    (folder / "slides").mkdir()
    (slide := folder / "slides" / "a.svs").touch()
    tokens = {name: hashlib.sha256(f"{name}-token".encode()).hexdigest() for name in ROLES}
    settings = {
        "listen": free_address(),
        "certificate_listen": free_address(),
        "callers_ca": "keys/callers-ca.crt",
        "callers": [
            {"name": name, "roles": roles, "token_sha256": tokens[name]} for name, roles in ROLES.items()
        ],
        "max_queued": 30,
        "max_upload_gb": 0.01,
    }
    tls = {"ca": "keys/services-ca.crt", "certificate": "keys/polykaryon.crt", "key": "keys/polykaryon.key"}
    tables = {
        "slide_roots": ["slides"],
        "tls": tls,
        "stages": {"tiling": free_address()},
        "gateway": settings,
    }
    profile = Profile(settings["listen"], keys / "services-ca.crt")
    with serve("gateway", write_config(folder / "services.toml", **tables)), ExitStack() as held:
        clients = {
            name: held.enter_context(connect(replace(profile, token=f"{name}-token"))) for name in ROLES
        }
        yield SimpleNamespace(
            folder=folder, slide=slide, keys=keys, profile=profile, settings=settings, **clients
        )
