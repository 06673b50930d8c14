"""The README's chart: the fastest peer's time over ours, for each data set."""

from pathlib import Path

import llvmlite.binding
import numba
from matplotlib import rc_context
from matplotlib.figure import Figure

_JOBS = ("build", "k=1", "k=10", "k=100")


def draw(ratios: dict[str, dict[str, float]], workers: int, path: Path) -> None:
    jobs = {job: ratios[f"nearest/{job}"] for job in _JOBS if f"nearest/{job}" in ratios}
    if not jobs:
        return
    names = list(dict.fromkeys(name for cases in jobs.values() for name in cases))
    figure = Figure(figsize=(8, 1.4 + 0.21 * len(names)), layout="constrained")
    axes = figure.subplots()
    for (job, cases), marker in zip(jobs.items(), "sodv", strict=False):
        axes.scatter(
            list(cases.values()),
            [names.index(name) for name in cases],
            28,
            marker=marker,
            label=job,
        )
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.set_yticks(range(len(names)), names, fontsize=8)
    axes.set_ylim(len(names) - 0.5, -0.5)
    cpu = llvmlite.binding.get_host_cpu_name()
    axes.set_xlabel(
        f"times faster than the fastest other library, {workers} thread(s) each\n"
        f"CPU: {cpu}; nearwood compiled for {numba.config.CPU_NAME or cpu}"
    )
    axes.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=len(jobs), frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "nearwood"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
    print(f"\nThe chart is in {path}")
