"""Speed, memory and stability, measured as ratios in one run. See docs/benchmarks.md."""
