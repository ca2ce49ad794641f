"""Requests, good and bad, to a real gateway."""

import hashlib
import os
import random

import pytest

from polykaryon.gateway.uploads import KEPT_S, Uploads
from polykaryon.rpc.channels import Peer
from polykaryon_api.v1 import jobs_pb2 as api
from polykaryon_api.v1.jobs_pb2_grpc import JobServiceStub
from polykaryon_client import Identifiers, JobState, Order
from refusals import refused
from servers import until

CONTENT = random.Random(0).randbytes(5_000_000)


@pytest.fixture(autouse=True)
def _no_jobs_left(gateway):
    yield
    for job in gateway.admin.jobs():
        gateway.admin.cancel(job.id)
        gateway.admin.delete(job.id)


@pytest.fixture
def order(gateway):
    return Order(path=str(gateway.slide))


@pytest.fixture
def call(gateway):
    """Call a method with no SDK in between."""
    with Peer(gateway.profile.address, gateway.profile.ca).connect() as channel:
        stub = JobServiceStub(channel)
        yield lambda method, request: getattr(stub, method)(
            request, metadata=[("authorization", "Bearer lims-token")]
        )


def start(call, name, content=CONTENT, **changes):
    facts = {"file_name": name, "size_bytes": len(content), "sha256": hashlib.sha256(content).hexdigest()}
    return call("StartUpload", api.StartUploadRequest(**facts | changes)).upload


def write(call, upload, offset, data):
    return call(
        "WriteUpload", iter([api.WriteUploadRequest(upload_id=upload.id, offset=offset, data=data)])
    ).upload


def test_a_request_id_makes_one_job_for_each_caller(gateway, order):
    ids = [
        client.submit(order, request_id="r").id for client in (gateway.lims, gateway.lims, gateway.scanner)
    ]
    assert ids[0] == ids[1] != ids[2]
    with refused("ALREADY_EXISTS", "request_id"):
        gateway.lims.submit(Order(path=order.path, priority=1), request_id="r")


def test_a_job_waits_for_a_stage_that_is_down_and_says_so(gateway, order):
    job = gateway.lims.submit(order)
    assert until(lambda: gateway.lims.get(job.id).message) == "the stage 'tiling' cannot be reached"
    assert not gateway.lims.get(job.id).HasField("end_time")


def test_pages_hold_each_job_once_while_more_arrive(gateway, order, call):
    ids = [gateway.lims.submit(order).id for _ in range(7)]
    listed, token = [], ""
    for _ in range(3):
        page = call("ListJobs", api.ListJobsRequest(page_size=3, page_token=token))
        listed, token = listed + [job.id for job in page.jobs], page.next_page_token
        gateway.lims.submit(order)
    assert (listed, token) == (ids[::-1], "")


def test_jobs_are_found_by_state_and_by_identifiers_that_stay_text(gateway, order):
    names = Identifiers(accession="x' OR '1'='1", case_id="%")
    named, other = gateway.lims.submit(Order(path=order.path, identifiers=names)), gateway.lims.submit(order)
    gateway.lims.cancel(other.id)
    assert [job.id for job in gateway.lims.jobs(identifiers=names)] == [named.id]
    assert [job.id for job in gateway.lims.jobs(JobState.JOB_STATE_CANCELLED)] == [other.id]


@pytest.mark.parametrize(
    ("changes", "status", "cause"),
    [
        ({"path": ""}, "INVALID_ARGUMENT", "path or an upload_id"),
        ({"path": "a.svs"}, "INVALID_ARGUMENT", "absolute"),
        ({"path": "/a\0"}, "INVALID_ARGUMENT", "order.path"),
        ({"priority": 101}, "INVALID_ARGUMENT", "priority"),
        ({"mpp": float("nan")}, "INVALID_ARGUMENT", "mpp"),
        ({"block_px": 100}, "INVALID_ARGUMENT", "block_px"),
        ({"identifiers": {"accession": "x" * 257}}, "INVALID_ARGUMENT", "identifiers.accession"),
        ({"identifiers": {"case_id": "x" * 5_000_000}}, "RESOURCE_EXHAUSTED", "larger than max"),
        ({"upload_id": "../slides"}, "NOT_FOUND", "no upload"),
    ],
)
def test_a_bad_order_is_refused_by_name(gateway, order, changes, status, cause):
    with refused(status, cause):
        gateway.lims.submit(Order(**{"path": order.path} | changes))
    assert list(gateway.lims.jobs()) == []


def test_other_bad_requests_are_refused_by_name(gateway, order, call):
    job = gateway.lims.submit(order)
    with refused("INVALID_ARGUMENT", "request_id"):
        call("SubmitJob", api.SubmitJobRequest(order=order))
    with refused("NOT_FOUND", "no file"):
        gateway.lims.submit(Order(path=f"{order.path}.absent"))
    with refused("NOT_FOUND", "no job"):
        list(gateway.lims.watch("\0"))
    with refused("INVALID_ARGUMENT", "page_token"):
        call("ListJobs", api.ListJobsRequest(page_token="9" * 30))
    with refused("FAILED_PRECONDITION", "cancel it first"):
        gateway.admin.delete(job.id)
    with refused("FAILED_PRECONDITION", "has not succeeded"):
        gateway.lims.download(job.id, gateway.folder)
    with refused("INVALID_ARGUMENT", "name"):
        list(call("ReadResultFile", api.ReadResultFileRequest(id=job.id, name="../../services.toml")))


def test_a_full_queue_refuses_new_jobs_and_still_answers_a_repeat(gateway, order):
    ids = [gateway.lims.submit(order, request_id=str(n)).id for n in range(30)]
    with refused("RESOURCE_EXHAUSTED", "queue is full"):
        gateway.lims.submit(order)
    assert gateway.lims.submit(order, request_id="3").id == ids[3]


def test_an_upload_carries_on_from_where_it_broke(gateway, call, tmp_path):
    upload = start(call, "broken.svs")
    assert write(call, upload, 0, CONTENT[:1_500_000]).received_bytes == 1_500_000
    assert start(call, "broken.svs").received_bytes == 1_500_000
    with refused("FAILED_PRECONDITION", "offset 1500000"):
        write(call, upload, 0, CONTENT[:10])
    with refused("FAILED_PRECONDITION", "incomplete"):
        gateway.lims.submit(Order(upload_id=upload.id))
    (tmp_path / "broken.svs").write_bytes(CONTENT)
    assert gateway.lims.upload(tmp_path / "broken.svs") == upload.id
    assert next((gateway.folder / "uploads" / upload.id).rglob("broken.svs")).read_bytes() == CONTENT
    with refused("NOT_FOUND", "no upload"):
        gateway.scanner.submit(Order(upload_id=upload.id))


def test_bad_uploads_are_refused(call):
    with refused("RESOURCE_EXHAUSTED", "an upload may have 0.01 GB"):
        start(call, "large.svs", size_bytes=10**7 + 1)
    with refused("INVALID_ARGUMENT", "file_name"):
        start(call, "../a.svs")
    upload = start(call, "short.svs", b"abc")
    with refused("INVALID_ARGUMENT", "more was sent"):
        write(call, upload, 0, b"abcd")
    with refused("INVALID_ARGUMENT", "sha256"):
        write(call, upload, 0, b"abd")
    assert write(call, upload, 0, b"abc").complete


def test_an_upload_that_two_jobs_use_outlives_the_first(gateway, call):
    upload = write(call, start(call, "shared.svs", b"abc"), 0, b"abc")
    for job in [gateway.lims.submit(Order(upload_id=upload.id)) for _ in range(2)]:
        assert (gateway.folder / "uploads" / upload.id).exists()
        gateway.admin.delete(gateway.lims.cancel(job.id).id)
    assert not (gateway.folder / "uploads" / upload.id).exists()


def test_only_uploads_left_for_a_day_count_as_abandoned(tmp_path):
    uploads = Uploads(tmp_path, max_gb=1)
    old, _ = (uploads.start("lims", name, 3, "0" * 64) for name in "ab")
    for path in (tmp_path / old.id).iterdir():
        os.utime(path, (path.stat().st_mtime - KEPT_S - 1,) * 2)
    assert list(uploads.abandoned()) == [old.id]
