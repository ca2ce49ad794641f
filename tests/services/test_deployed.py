"""As a hospital runs it: PostgreSQL, S3, two gateways and two replicas of a stage, each started alone."""

import shutil
import time
import tomllib
from contextlib import ExitStack
from dataclasses import replace
from types import SimpleNamespace

import pytest

import servers
from jobs import counts
from polykaryon.gateway.leases import LEASE_S
from polykaryon.store import catalog
from polykaryon.store.result import Result
from polykaryon_client import JobState, Order, Profile
from running import score
from servers import connect, free_address, serve, until

STAGES = ("tiling", "epithelium", "tumor", "multinucleation", "counting", "scoring")


@pytest.fixture(scope="module")
def site(stack, postgres, environment, tmp_path_factory):
    """It shares the stack's Dask, Triton and credentials."""
    folder = tmp_path_factory.mktemp("site")
    shutil.copytree(stack.folder / "credentials", folder / "credentials")
    tables = tomllib.loads((stack.folder / "services.toml").read_text())
    addresses = [(stage, free_address()) for stage in (*STAGES, "multinucleation")]
    tables["stages"] = {
        name: "ipv4:" + ",".join(at for stage, at in addresses if stage == name) for name in STAGES
    }
    tables["gateway"] = {"callers": tables["gateway"]["callers"], "database": postgres.new_database()}
    config = servers.write_config(folder / "services.toml", results="s3://results/site", **tables)
    gateways = [free_address(), free_address()]
    with ExitStack() as running:
        files = running.enter_context(servers.s3(tmp_path_factory.mktemp("s3"), environment))
        services = [*addresses, *(("gateway", at) for at in gateways)]
        processes = [
            running.enter_context(serve(name, config, "--listen", at, env=environment))
            for name, at in services
        ]
        clients = [
            running.enter_context(connect(replace(Profile.load(stack.profile), address=at)))
            for at in gateways
        ]
        yield SimpleNamespace(
            clients=clients, files=files, log=folder / "log", replica=processes[len(STAGES)]
        )


@pytest.fixture(scope="module")
def local(slide, tmp_path_factory):
    return score(slide, tmp_path_factory.mktemp("local"), block_px=512)


def stored(site, job, folder=""):
    """Return when each file was written."""
    found = site.files.find(prefix := f"results/site/{job.id}/result.zarr/{folder}", detail=True)
    return {name: facts["LastModified"] for name, facts in found.items() if name.startswith(prefix)}


def test_results_go_to_s3_and_come_back_whole(site, slide, local, tmp_path):
    first, second = site.clients
    job = second.wait(first.submit(Order(path=str(slide), block_px=512)).id)
    assert counts(job) == dict(local.counts)
    assert stored(site, job, "labels/cell_mask/")
    second.download(job.id, tmp_path)
    results = Result(tmp_path / "result.zarr"), Result(local.result)
    assert results[0].table(catalog.CELLS) == results[1].table(catalog.CELLS)
    masks = [result.raster(catalog.CELL_MASK) for result in results]
    assert (masks[0].read(masks[0].extent) == masks[1].read(masks[1].extent)).all()
    first.delete(job.id)
    assert not stored(site, job)


def test_gateways_that_share_a_database_run_each_job_once(site, stack, write_small):
    order = Order(path=str(write_small(stack.slides / "small.svs")))
    ids = {client.submit(order, request_id=f"order-{n}").id for n in range(4) for client in site.clients}
    assert len(ids) == 4
    assert len({counts(site.clients[0].wait(job_id))["cells"] for job_id in ids}) == 1
    assert [site.log.read_text().count(f"job {job_id} succeeded") for job_id in ids] == [1] * 4


def test_a_job_outlives_the_loss_of_the_database(site, postgres, slide, local):
    client = site.clients[0]
    job = client.submit(Order(path=str(slide), block_px=512))
    shards = until(lambda: len(found := stored(site, job, "labels/cell_mask/0/c/")) >= 5 and found)
    postgres.kill()
    # Longer than a lease lasts.
    time.sleep(LEASE_S + 1)
    postgres.start()
    assert counts(client.wait(job.id)) == dict(local.counts)
    assert shards.items() <= stored(site, job).items()


def test_the_other_replica_carries_on_when_one_is_gone_for_good(site, stack, write_small):
    site.replica.kill()
    order = Order(path=str(write_small(stack.slides / "small.svs")))
    ended = [site.clients[0].wait(site.clients[0].submit(order).id) for _ in range(2)]
    assert {job.state for job in ended} == {JobState.JOB_STATE_SUCCEEDED}
