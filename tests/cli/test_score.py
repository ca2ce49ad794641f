"""The command, as a separate process."""

import os
import re
import signal
import subprocess
import sys
import time
from functools import partial

import pytest
from PIL import Image

from running import COMMAND, json_lines, missing, polykaryon, score
from slide_files import corrupt_tile


def test_json_has_the_documented_shape(drawn_slide, tmp_path):
    run = polykaryon("score", drawn_slide, "-o", "out", "--json", cwd=tmp_path)
    (line,) = json_lines(run.stdout)
    assert run.returncode == 0
    assert (line["slide"], line["status"], line["reason"]) == ("drawn.svs", "scored", None)
    assert line["result"] == "out/drawn.zarr"
    counts, muni1 = line["counts"], line["muni"]["muni1"]
    assert (
        muni1["low"] < muni1["value"] == counts["multinucleated"] / counts["epithelial_cells"] < muni1["high"]
    )
    assert list(line["muni"]) == ["muni1", "muni2", "muni3", "muni4"]
    with Image.open(tmp_path / line["picture"]) as picture:
        assert picture.format == "PNG"


def test_the_demo_says_that_it_is_a_drawing_and_compares_the_counts(drawing, tmp_path):
    run = polykaryon("demo", cwd=tmp_path)
    assert (run.returncode, "It is a drawing" in run.stdout) == (0, True)
    drawn, found = re.search(r"^cells +(\S+) +(\S+)$", run.stdout.replace(",", ""), re.MULTILINE).groups()
    assert int(drawn) == drawing.cells == pytest.approx(int(found), rel=0.02)


def test_each_bad_file_gets_one_line_and_the_rest_are_scored(write_small, tmp_path):
    good = write_small(tmp_path / "good.svs")
    (tmp_path / "empty.svs").touch()
    (tmp_path / "notes.svs").write_text("not a slide")
    (tmp_path / "short.svs").write_bytes(good.read_bytes()[: good.stat().st_size // 2])
    corrupt_tile(write_small(tmp_path / "corrupt.svs"), 300, 300)
    causes = {
        "absent.svs": "No such file",
        "empty.svs": "empty",
        "notes.svs": "not a slide",
        "short.svs": "cut short",
        "corrupt.svs": "cannot be read",
    }
    run = polykaryon("score", *causes, "good.svs", "-o", "out", "--json", cwd=tmp_path)
    *failed, last = json_lines(run.stdout)
    assert (run.returncode, last["counts"]["cells"] > 100) == (1, True)
    for (name, cause), message, line in zip(causes.items(), run.stderr.splitlines(), failed, strict=True):
        assert re.match(f"{name}: .*{cause}", message)
        assert (line["status"], line["counts"], set(line["muni"].values())) == ("failed", None, {None})


def test_a_name_cannot_drive_the_terminal(write_small, tmp_path):
    slide = write_small(tmp_path / "a.svs").rename(tmp_path / os.fsdecode(b"\x1b[2J\n[red]\xff.svs"))
    run = polykaryon("score", slide, f"{slide}.gone", "-o", tmp_path / "out")
    assert "\\x1b[2J\\n[red]" in run.stdout
    assert "\x1b" not in run.stdout + run.stderr
    assert len(run.stderr.splitlines()) == 1


@pytest.mark.parametrize(
    "options",
    [["--mpp", "0"], ["--mpp", "nan"], ["--mpp", "0,25"], ["--workers", "0"], ["--block-size", "300"]],
)
def test_wrong_usage_exits_with_2_and_names_the_option(options, tmp_path):
    run = polykaryon("score", "a.svs", "-o", "out", *options, cwd=tmp_path)
    assert (run.returncode, options[0] in run.stderr.splitlines()[-1]) == (2, True)
    assert list(tmp_path.iterdir()) == []


def test_an_output_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "out").touch()
    run = polykaryon("score", "a.svs", "-o", "out", cwd=tmp_path)
    assert (run.returncode, run.stderr) == (
        1,
        "polykaryon: out: cannot be used as the output folder: Not a directory\n",
    )


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_the_same_command_resumes_after_an_interruption(drawn_slide, stop, tmp_path):
    arguments = [
        "score",
        drawn_slide,
        "-o",
        tmp_path / "out",
        "--json",
        "--block-size",
        "256",
        "--workers",
        "2",
    ]
    result = tmp_path / "out" / "drawn.zarr"
    # A shell's background job starts with SIGINT ignored.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen([COMMAND, *arguments], stderr=subprocess.PIPE, text=True, preexec_fn=heed) as run:
        while len(list(result.glob("unfinished/multinucleation/*/0/*.done"))) < 20:
            assert run.poll() is None
            time.sleep(0.01)
        run.send_signal(stop)
        assert "Traceback" not in run.communicate()[1]
    assert not (result / "score.json").exists()
    written = {
        shard: shard.stat().st_mtime_ns
        for shard in result.glob("labels/cell_mask/0/c/*/*")
        if shard.name.isdigit()
    }

    (resumed,) = json_lines(polykaryon(*arguments).stdout)
    assert resumed["counts"] == dict(score(drawn_slide, tmp_path / "unbroken", block_px=256).counts)
    redone = [shard for shard, time in written.items() if shard.stat().st_mtime_ns != time]
    assert len(redone) <= 2 < len(written)
    assert not [*result.rglob("*.partial"), *result.glob("unfinished")]


def test_a_full_disk_gives_one_line_and_no_index_until_there_is_room(drawn_slide, tmp_path):
    private_mounts = ["unshare", "--map-root-user", "--mount"]
    if sys.platform != "linux" or subprocess.run([*private_mounts, "true"]).returncode:
        missing("user namespaces, to mount a small disk")
    script = """
        mount -t tmpfs -o size=200k small out
        "$@" 2>errors; echo "$?" >status
        mount -o remount,size=50m out
        "$@"
    """
    (tmp_path / "out").mkdir()
    command = [COMMAND, "score", drawn_slide, "-o", "out", "--json"]
    printed = subprocess.check_output([*private_mounts, "sh", "-c", script, "sh", *command], cwd=tmp_path)
    full, roomy = json_lines(printed)
    assert (full["status"], full["muni"]["muni1"], (tmp_path / "status").read_text()) == (
        "failed",
        None,
        "1\n",
    )
    message = (tmp_path / "errors").read_text().splitlines()[0]
    assert message == f"{drawn_slide}: its result cannot be written: No space left on device"
    assert roomy["counts"] == dict(score(drawn_slide, tmp_path / "unbroken").counts)


def test_nothing_is_sent_and_nothing_is_written_outside_the_output(write_small, tmp_path):
    slide, home = write_small(tmp_path / "slide.svs"), tmp_path / "home"
    home.mkdir()
    # Libraries keep quiet where CI is set, so this runs in a bare environment, as on a laptop.
    environment = {"HOME": home, "TMPDIR": home}
    watched = """
import os, sys
network = ("socket.connect", "socket.get", "socket.send", "urllib")
sys.addaudithook(lambda event, _: event.startswith(network) and os._exit(9))
from polykaryon_cli.main import main
status = main(sys.argv[1:])
assert not {"torch", "onnxruntime"} & set(sys.modules)
sys.exit(status)
"""
    subprocess.run(
        [sys.executable, "-c", watched, "score", slide, "-o", tmp_path / "out"],
        env=environment,
        cwd=home,
        check=True,
    )
    assert list(home.iterdir()) == []
