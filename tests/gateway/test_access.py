from dataclasses import replace

import pytest

from polykaryon_client import Client, Order
from refusals import refused


def with_certificate(gateway, name, port="certificate_listen"):
    pair = {"certificate": gateway.keys / f"{name}.crt", "key": gateway.keys / f"{name}.key"}
    return Client(replace(gateway.profile, address=gateway.settings[port], **pair), patience_s=0)


@pytest.fixture
def job(gateway):
    return gateway.lims.submit(Order(path=str(gateway.slide)))


@pytest.mark.parametrize("token", [None, "wrong", " "])
def test_an_unknown_caller_gets_nothing(gateway, job, token):
    with Client(replace(gateway.profile, token=token)) as client, refused("UNAUTHENTICATED", "token"):
        client.get(job.id)


def test_a_certificate_identifies_its_caller(gateway, job):
    with with_certificate(gateway, "viewer") as viewer:
        assert viewer.get(job.id).id == job.id
        with refused("PERMISSION_DENIED", "role submit"):
            viewer.submit(job.order)
    with with_certificate(gateway, "stranger") as stranger, refused("UNAUTHENTICATED", "certificate"):
        stranger.get(job.id)


def test_a_certificate_counts_only_where_it_is_checked(gateway, job):
    with with_certificate(gateway, "admin", "listen") as client, refused("UNAUTHENTICATED", "token"):
        client.get(job.id)
    with with_certificate(gateway, "polykaryon") as client, refused("UNAVAILABLE", "."):
        client.get(job.id)


def test_each_role_has_only_its_own_calls(gateway, job):
    with refused("PERMISSION_DENIED", "role read"):
        gateway.scanner.get(job.id)
    with refused("PERMISSION_DENIED", "role read"):
        list(gateway.scanner.watch(job.id))
    with refused("PERMISSION_DENIED", "another caller's job"):
        gateway.scanner.cancel(job.id)
    with refused("PERMISSION_DENIED", "role admin"):
        gateway.lims.delete(job.id)
    with refused("PERMISSION_DENIED", "role admin"):
        list(gateway.lims.audit())


@pytest.mark.parametrize(
    "name", ["slides/../services.toml", "slides/link", "slides-2/a.svs", "absent", "uploads/a"]
)
def test_a_path_outside_the_roots_is_refused_whether_or_not_it_exists(gateway, name):
    if not (link := gateway.folder / "slides" / "link").is_symlink():
        link.symlink_to(gateway.folder / "services.toml")
    with refused("PERMISSION_DENIED", "outside the folders"):
        gateway.admin.submit(Order(path=f"{gateway.folder}/{name}"))


def test_the_audit_record_says_who_did_what_and_outlives_the_job(gateway, job):
    gateway.viewer.get(job.id)
    with refused("PERMISSION_DENIED", "role"):
        gateway.viewer.cancel(job.id)
    gateway.admin.delete(gateway.lims.cancel(job.id).id)
    assert [(record.caller, record.action, record.outcome) for record in gateway.admin.audit(job.id)] == [
        ("admin", "DeleteJob", "OK"),
        ("lims", "CancelJob", "OK"),
        ("viewer", "CancelJob", "PERMISSION_DENIED"),
        ("viewer", "GetJob", "OK"),
        ("lims", "SubmitJob", "OK"),
    ]
