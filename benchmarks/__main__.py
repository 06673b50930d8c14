"""Print nearwood's time beside the fastest peer's, case by case, as Markdown tables."""

import argparse
import importlib
import os
import pkgutil
import re
import statistics
from pathlib import Path

import llvmlite.binding

from . import harness, suites


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--filter", default="", help='a regular expression on "suite/group/case"')
    parser.add_argument("--quick", action="store_true", help="fewer and smaller cases")
    parser.add_argument("--workers", type=int, default=1, help="threads for every library")
    parser.add_argument("--data", type=Path, help="a folder of .npz files with an array `points`")
    parser.add_argument("--chart", type=Path, help="where to draw, if not in the usual place")
    arguments = parser.parse_args()
    if arguments.data and not arguments.data.is_dir():
        parser.error(f"{arguments.data} is not a folder")
    _prepare_libraries(arguments.workers)

    options = harness.Options(arguments.quick, arguments.workers, arguments.data)
    ratios: dict[str, dict[str, float]] = {}
    for suite in pkgutil.iter_modules(suites.__path__):
        print_header = True
        for case in importlib.import_module(f"{suites.__name__}.{suite.name}").cases(options):
            if not re.search(arguments.filter, f"{suite.name}/{case.group}/{case.name}"):
                continue
            if print_header:
                print(f"\n## {suite.name}\n\n| job | case | nearwood | fastest peer | ratio |")
                print("| --- | --- | ---: | --- | ---: |")
                print_header = False
            prepared = case.prepare()
            cells = f"{prepared} | | "
            if isinstance(prepared, harness.Race):
                outcome = harness.run(prepared)
                ratios.setdefault(f"{suite.name}/{case.group}", {})[case.name] = outcome.ratio
                ours, theirs = map(harness.duration, (outcome.seconds, outcome.peer_seconds))
                cells = f"{ours} | {outcome.peer}, {theirs} | {outcome.ratio:.1f}×"
            print(f"| {case.group} | {case.name} | {cells} |", flush=True)
            del prepared
    _summarise(ratios)
    is_whole = arguments.data and not arguments.quick and not arguments.filter
    path = arguments.chart or Path("docs/images" if is_whole else "build", "speed.svg")
    importlib.import_module(".chart", __package__).draw(ratios, arguments.workers, path)


def _prepare_libraries(workers: int) -> None:
    """Before any is imported: equal threads for all, and each BLAS on this CPU's kernels."""
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"):
        os.environ[name] = str(workers)
    os.environ["NEARWOOD_COMPILE"] = "always"  # or small cases would time the uncompiled route
    os.environ.pop("OPENBLAS_L2_SIZE", None)
    # Left alone, the older OpenBLAS inside faiss takes a new CPU for a very old one.
    features = llvmlite.binding.get_host_cpu_features()
    if features.get("avx2"):
        os.environ["OPENBLAS_CORETYPE"] = "SkylakeX" if features.get("avx512f") else "Haswell"


def _summarise(ratios: dict[str, dict[str, float]]) -> None:
    print("\n## summary\n\n| job | cases | geometric mean | worst |\n| --- | ---: | ---: | --- |")
    for group, cases in ratios.items():
        worst, mean = min(cases, key=cases.__getitem__), statistics.geometric_mean(cases.values())
        print(f"| {group} | {len(cases)} | {mean:.1f}× | {cases[worst]:.1f}× ({worst}) |")


if __name__ == "__main__":
    main()
