from concurrent.futures import ThreadPoolExecutor

from polykaryon.geometry import Box
from polykaryon.rpc.config import Config
from polykaryon.runtime.cluster import ClusterScheduler


def test_passes_at_the_same_time_each_run_their_own_work_however_large(stack, tmp_path):
    config, boxes = Config.load(stack.folder / "services.toml"), list(Box(0, 0, 40, 1, 1).split(1))

    def run(name):
        content, done = name.encode() * 300_000, []

        def work(box):
            (tmp_path / f"{name}-{box.x}").write_bytes(content[:1])

        ClusterScheduler(config, config.scheduler, lambda: None).map(work, boxes, done.append)
        return len(done)

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(run, "abc")) == [40] * 3
    assert sorted(path.read_text() for path in tmp_path.iterdir()) == sorted("abc" * 40)
