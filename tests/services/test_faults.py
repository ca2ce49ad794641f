"""Each part is killed in mid-slide. `polykaryon up` starts it again."""

import os
import signal
import time

import psutil
import pytest

from jobs import counts, finished_blocks, halfway, in_small_blocks, untouched
from polykaryon_client import JobState, Order
from servers import until


@pytest.mark.parametrize(
    ("part", "how"),
    [
        *(
            (part, signal.SIGKILL)
            for part in ("worker-1", "scheduler", "multinucleation", "triton", "gateway")
        ),
        *((part, signal.SIGTERM) for part in ("multinucleation", "gateway")),
    ],
)
def test_a_job_outlives_the_loss_of_a_part(stack, client, slide, embedded, part, how):
    before = len(list(client.jobs()))
    job = client.submit(in_small_blocks(slide))
    updates = client.watch(job.id)
    next(updates)
    shards, pid = halfway(stack.result(job)), stack.pid(part)
    os.kill(pid, how)
    assert not (stack.result(job) / "score.json").exists()
    assert counts(list(updates)[-1]) == embedded["counts"]
    assert stack.pid(part) != pid
    assert untouched(shards)
    assert len(list(client.jobs())) == before + 1


def test_a_slide_that_crashes_its_worker_fails_alone(stack, client, slide, write_small):
    poison, sound = (
        client.submit(Order(path=str(path))) for path in (write_small(stack.slides / "poison.svs"), slide)
    )
    failed = client.wait(poison.id)
    assert failed.state == JobState.JOB_STATE_FAILED
    assert failed.message.startswith("given up after 3 tries: a worker died")
    assert counts(client.wait(sound.id))["cells"] > 5000


def test_cancelling_frees_the_workers(stack, client, slide):
    job = client.submit(in_small_blocks(slide))
    halfway(stack.result(job))
    assert client.cancel(job.id).state == JobState.JOB_STATE_CANCELLED
    worker = psutil.Process(stack.pid("worker-1"))
    until(lambda: worker.cpu_percent(0.5) < 10)
    done = finished_blocks(stack.result(job))
    time.sleep(1)
    # It stopped short, and nothing has started it again.
    assert finished_blocks(stack.result(job)) == done != {}
    assert client.get(job.id).state == JobState.JOB_STATE_CANCELLED


def test_a_job_outlives_the_loss_of_tritons_own_processes(stack, client, slide, embedded):
    job = client.submit(in_small_blocks(slide))
    halfway(stack.result(job))
    for backend in psutil.Process(stack.pid("triton")).children():
        backend.kill()
    assert counts(client.wait(job.id)) == embedded["counts"]


def test_a_job_waits_for_a_store_that_cannot_be_written(stack, client, write_small):
    results = stack.folder / "results"
    results.mkdir(exist_ok=True)
    aside = results.rename(stack.folder / "aside")
    results.touch()
    job = client.submit(Order(path=str(write_small(stack.slides / "waits.svs"))))
    message = until(lambda: client.get(job.id).message)
    results.unlink()
    aside.rename(results)
    assert message == "the store cannot be used: Not a directory"
    assert counts(client.wait(job.id))["cells"] > 100
