"""The time, memory and disk that `polykaryon score` takes."""

from operator import attrgetter
from pathlib import Path

from benchmarks.bench import Bench, Run, show
from polykaryon.store.result import Result


def speed(bench: Bench) -> None:
    for mm2, mpp, target in (100, 0.25, "at most 3"), (100, 0.5, ""), (1, 0.25, ""):
        slide = bench.slide(mm2, mpp)
        # In turns, so that a slow minute of the machine falls on both.
        reads, scores = zip(*((bench.read(slide), bench.score(slide)) for _ in range(3)), strict=True)
        read, score = median(reads), median(scores)
        show(f"{mm2} mm² at {mpp} µm/px: score / read", f"{score.seconds / read.seconds:.2f}", target)
        show("  read with OpenSlide", f"{read.seconds:.1f} s")
        show("  score", f"{score.seconds:.1f} s", f"{score.core_seconds:.1f} core-seconds")
        if target:
            for name, stage in Result(score.outcome["result"]).record().stages.items():
                show(f"    {name}", f"{stage.seconds:.1f} s")


def memory(bench: Bench) -> None:
    peaks = []
    for mm2 in 100, 1000:
        slide = bench.slide(mm2)
        run = bench.score(slide)
        peaks.append(run.peak_mb)
        stored = sum(path.stat().st_size for path in Path(run.outcome["result"]).rglob("*") if path.is_file())
        show(f"{mm2} mm²: peak memory", f"{run.peak_mb:.0f} MB", "under 2,000")
        show("  result / slide file", f"{stored / slide.stat().st_size:.3f}", "under 0.333")
        show("  score", f"{run.seconds:.1f} s")
    show("peak memory, 1000 mm² / 100 mm²", f"{peaks[1] / peaks[0]:.2f}", "at most 1.25")


def median(runs: tuple[Run, ...]) -> Run:
    return sorted(runs, key=attrgetter("seconds"))[len(runs) // 2]
