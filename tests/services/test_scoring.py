"""Scoring through everything that `polykaryon up` starts."""

import asyncio
import csv
import signal
import socket
import ssl
import subprocess
from pathlib import Path

import grpc
import psutil
import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from jobs import counts, halfway
from polykaryon.inference.embedded import load_model
from polykaryon.rpc.channels import Peer
from polykaryon.rpc.config import Config
from polykaryon.store import catalog
from polykaryon.store.result import Result
from polykaryon_api.v1 import stages_pb2, stages_pb2_grpc
from polykaryon_client import AsyncClient, GatewayError, Identifiers, JobState, Order
from running import COMMAND, json_lines, polykaryon, score
from slide_files import corrupt_tile, texture
from slide_formats import write_vms


@pytest.fixture(scope="module")
def config(stack):
    return Config.load(stack.folder / "services.toml")


def test_the_command_gives_what_the_embedded_run_gives(stack, slide, write_small, environment, tmp_path):
    uploaded, corrupt = write_small(tmp_path / "elsewhere.svs"), write_small(stack.slides / "corrupt.svs")
    corrupt_tile(corrupt, 300, 300)
    arguments = ["score", slide, uploaded, corrupt, "absent.svs", "-o", "out", "--json"]
    runs = {}
    for name, options in {"embedded": [], "remote": ["--profile", stack.profile]}.items():
        (tmp_path / name).mkdir()
        runs[name] = polykaryon(*arguments, *options, cwd=tmp_path / name, env=environment)
    assert [run.returncode for run in runs.values()] == [1, 1]
    lines = json_lines(runs["remote"].stdout)
    assert [line["status"] for line in lines] == ["scored", "insufficient", "failed", "failed"]
    assert lines == json_lines(runs["embedded"].stdout)
    for file in "Jane-Doe.overview.png", "Jane-Doe.zarr/tables/cells.parquet":
        assert (tmp_path / "remote/out" / file).read_bytes() == (
            tmp_path / "embedded/out" / file
        ).read_bytes()


def test_real_multinucleated_cells_are_called_alike(stack, data, tmp_path):
    slides = sorted((data / "slides").glob("giant-cells-*.svs"))
    lines = json_lines(
        polykaryon("score", *slides, "-o", tmp_path, "--json", "--profile", stack.profile).stdout
    )

    def calls(result):
        cells = Result(result).table(catalog.CELLS).to_pylist()
        return {(cell["x"], cell["y"]) for cell in cells if cell["multinucleated"]}

    remote = set().union(*(calls(line["result"]) for line in lines))
    assert len(remote) >= 100
    assert remote == set().union(*(calls(score(slide, tmp_path / "embedded").result) for slide in slides))


def test_a_plugins_metric_is_in_the_result_both_ways(client, slide, embedded):
    density = embedded["metrics"]["lymphocytes_per_mm2"]
    # A third of the drawing's thousand stromal cells are small and dark, in 1.24 mm².
    assert 150 < density < 500
    with Path(embedded["result"]).with_name("scores.csv").open() as table:
        assert float(next(csv.DictReader(table))["lymphocytes_per_mm2"]) == density
    job = client.wait(client.submit(Order(path=str(slide))).id)
    assert job.result.metrics["lymphocytes_per_mm2"].value == pytest.approx(density, rel=0.01)


def test_the_asynchronous_client_orders_watches_and_gets_a_typed_result(stack, slide, embedded):
    names = Identifiers(accession="S27-0042", case_id="Ünïcode|^&", slide_id="A1")

    async def order():
        async with AsyncClient(stack.profile) as client:
            job = await client.submit_file(slide, Order(identifiers=names, block_px=256))
            return [update async for update in client.watch(job.id)]

    updates = asyncio.run(order())
    job, progress = updates[-1], [update.progress for update in updates]
    assert (job.order.identifiers, counts(job)) == (names, embedded["counts"])
    assert job.result.muni.muni1.high == embedded["muni"]["muni1"]["high"]
    assert progress == sorted(progress)
    assert "multinucleation" in {update.stage for update in updates}
    assert job.result.models["nuclei"].digest == load_model("nuclei").version.digest


def test_an_interrupted_command_finds_its_job_again(stack, client, slide, embedded, tmp_path):
    arguments = ["score", slide, "-o", tmp_path, "--json", "--block-size", "256", "--profile", stack.profile]
    before = len(list(client.jobs()))
    with subprocess.Popen([COMMAND, *arguments]) as run:
        while len(jobs := list(client.jobs())) == before:
            assert run.poll() is None
        halfway(stack.result(jobs[0]))
        run.send_signal(signal.SIGKILL)
    assert json_lines(polykaryon(*arguments).stdout)[0]["counts"] == embedded["counts"]
    assert len(list(client.jobs())) == before + 1


def test_a_deleted_job_takes_its_result_and_upload_with_it(stack, client, write_small, tmp_path):
    job = client.wait(client.submit_file(write_small(tmp_path / "mine.svs", left=1500)).id)
    kept = [stack.result(job), stack.folder / "uploads" / job.order.upload_id]
    assert all(path.exists() for path in kept)
    client.delete(job.id)
    assert not any(path.exists() for path in kept)
    with pytest.raises(GatewayError, match="no job"):
        client.get(job.id)


def test_a_slide_cannot_name_a_file_outside_the_roots(stack, client):
    inside = write_vms(stack.slides / "inside.vms", texture(256, 256), 0.5)
    assert client.wait(client.submit_file(inside).id).state == JobState.JOB_STATE_SUCCEEDED
    (stack.slides / "inside.image.jpg").rename(stack.slides.parent / "secret.jpg")
    inside.write_text(inside.read_text().replace("inside.image.jpg", "../secret.jpg"))
    job = client.wait(client.submit_file(inside).id)
    assert (job.state, "outside the folders" in job.message) == (JobState.JOB_STATE_FAILED, True)


def test_a_stage_can_be_called_alone(stack, config, slide):
    def run(stage, **fields):
        request = stages_pb2.RunRequest(**{"slide_path": str(slide), "result": "alone"} | fields)
        with config.peer(config.stages[stage]).connect() as channel:
            try:
                return [reply.progress for reply in stages_pb2_grpc.StageServiceStub(channel).Run(request)][
                    -1
                ]
            except grpc.RpcError as error:
                return error.code().name

    assert run("epithelium") == "FAILED_PRECONDITION"
    assert (run("tiling"), run("epithelium")) == (1, 1)
    assert list(Result(stack.folder / "results" / "alone").record().stages) == ["tiling", "epithelium"]
    assert run("tiling", result="../outside") == "INVALID_ARGUMENT"
    assert run("tiling", slide_path=str(stack.folder / "services.toml")) == "PERMISSION_DENIED"


def test_every_server_answers_health_checks_and_reflection(config):
    services = dict.fromkeys(config.stages.values(), "StageService") | {config.gateway.listen: "JobService"}
    for address, service in services.items():
        with config.peer(address).connect() as channel:
            name = f"polykaryon_api.v1.{service}"
            assert (
                HealthStub(channel).Check(HealthCheckRequest(service=name)).status
                == HealthCheckResponse.SERVING
            )
            assert name in ProtoReflectionDescriptorDatabase(channel).get_services()


def test_no_inner_hop_takes_plain_text_or_a_callers_certificate(stack, config):
    credentials = stack.folder / "credentials"
    as_caller = {
        "ca": config.tls.ca,
        "certificate": credentials / "admin.crt",
        "key": credentials / "admin.key",
    }
    for address in config.stages["tiling"], config.triton.address:
        for peer in Peer(address), Peer(address, config.tls.ca), Peer(address, **as_caller):
            with peer.connect() as channel, pytest.raises(grpc.RpcError) as refusal:
                HealthStub(channel).Check(HealthCheckRequest(), timeout=5)
            assert refusal.value.code() == grpc.StatusCode.UNAVAILABLE

    def greeting(certificate, key):
        context = ssl.create_default_context(cafile=config.tls.ca)
        context.load_cert_chain(certificate, key)
        address = config.scheduler.split(":")
        with context.wrap_socket(socket.create_connection(address, 10), server_hostname="localhost") as dask:
            try:
                return dask.recv(1)
            except (ssl.SSLError, ConnectionError):
                return b""

    assert greeting(config.tls.certificate, config.tls.key)
    assert not greeting(as_caller["certificate"], as_caller["key"])


def test_everything_listens_on_loopback_only(stack):
    parts = psutil.Process(stack.pid("gateway")).parent().children(recursive=True)
    sockets = [link for part in parts for link in part.net_connections() if link.status == psutil.CONN_LISTEN]
    assert {link.laddr.ip.removeprefix("::ffff:") for link in sockets} == {"127.0.0.1"}


def test_a_second_up_leaves_the_first_alone(stack):
    run = polykaryon("up", "--dir", stack.folder, "--slides", stack.slides)
    assert (run.returncode, "in use" in run.stderr, stack.profile.exists()) == (1, True, True)


def test_logs_hold_no_names_and_secrets_are_private(stack, client, slide, write_small):
    corrupt_tile(broken := write_small(stack.slides / "Jane-Doe-2.svs"), 300, 300)
    for path in slide, broken:
        client.wait(client.submit(Order(path=str(path), identifiers=Identifiers(accession="S27-0042"))).id)
    logs = "".join(log.read_text() for log in (stack.folder / "run").glob("*.log"))
    assert "succeeded" in logs
    assert "Jane" not in logs
    assert "S27-0042" not in logs
    assert {
        (stack.folder / name).stat().st_mode & 0o077 for name in ("credentials", "results", "jobs.sqlite")
    } == {0}
