#!/usr/bin/env python3
"""Measures what the library adds to MPI calls, and compares two builds or saved results."""
import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

# By "mpi/setting/benchmark": for each run, the bare call's nanoseconds and those added.
Results = dict[str, list[list[float]]]

SETTINGS: dict[str, tuple[int, list[str]]] = {"1 rank": (1, []), "2 ranks": (2, []), "2 threads": (1, ["threads"])}
ENVIRONMENT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1", "MPIWATCH_QUIET": "1",
               "OMPI_MCA_rmaps_base_oversubscribe": "1"}


def run_once(build: Path, brief: bool, only: str, results: Results) -> None:
    programs = sorted(build.glob("bench/calls/calls_*"))
    if not programs:
        sys.exit(f"{build} has no benchmarks; build it with scripts/test")
    for program in programs:
        mpi = program.name.removeprefix("calls_")
        for setting, (ranks, more) in SETTINGS.items():
            if only not in f"{mpi}/{setting}":
                continue
            binding = "none" if more or brief else "core"  # A small machine's two CPUs may be one core.
            command = [shutil.which(f"mpirun.{mpi}") or "mpirun", "--bind-to", binding,
                       "-n", str(ranks), str(program), "--benchmark_format=json", "2" if brief else "60", *more]
            with tempfile.TemporaryDirectory() as work:
                environment = os.environ | ENVIRONMENT | {"LD_PRELOAD": str(build / "lib/libmpiwatch.so")}
                done = subprocess.run(command, cwd=work, env=environment, capture_output=True, text=True)
            if done.returncode != 0:
                sys.exit(f"{program} failed:\n{done.stderr}")
            for row in json.JSONDecoder().raw_decode(done.stdout[done.stdout.index("{"):])[0]["benchmarks"]:
                name = f"{mpi}/{setting}/{row['name'].partition('/')[0]}"
                results.setdefault(name, []).append([row["bare_ns"], row["added_ns"]])


def collect(sources: list[Path], options: argparse.Namespace) -> list[Results]:
    """Builds take turns, so that a change in the machine touches them alike."""
    results: list[Results] = [json.loads(source.read_text()) if source.is_file() else {} for source in sources]
    for _ in range(1 if options.brief else options.runs):
        for source, result in zip(sources, results):
            if not source.is_file():
                run_once(source.resolve(), options.brief, options.only, result)
    return results


def median(runs: list[list[float]], column: int) -> float:
    return statistics.median(run[column] for run in runs)


def regressed(old: list[list[float]], new: list[list[float]]) -> bool:
    """Every new run adds more than every old one, and by more than timing can resolve."""
    least = max(2.0, 0.15 * median(old, 1), 0.05 * median(old, 0))
    return min(run[1] for run in new) > max(run[1] for run in old) and median(new, 1) - median(old, 1) > least


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("verb", choices=["run", "compare"])
    parser.add_argument("sources", nargs="+", type=Path, help="a build directory or a saved result; two to compare")
    parser.add_argument("--save", type=Path, help="keep the result of the last source in this file")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--only", default="", help="such as 'openmpi' or 'mpich/2 ranks'")
    parser.add_argument("--brief", action="store_true", help="only see that the benchmarks work")
    options = parser.parse_args()
    if len(options.sources) != (2 if options.verb == "compare" else 1):
        parser.error("run takes one source, and compare two")
    *others, new = collect(options.sources, options)
    if options.save:
        options.save.write_text(json.dumps(new))
    old = others[0] if others else {}
    if others and not old.keys() & new.keys():
        sys.exit("the two have no benchmark in common")
    worse = [name for name in new if name in old and regressed(old[name], new[name])]
    for name, runs in new.items():
        before = f"  before {median(old[name], 1):+7.1f}" if name in old else ""
        print(f"{name:46} bare {median(runs, 0):8.1f} ns  added {median(runs, 1):+7.1f}{before}",
              "REGRESSION" if name in worse else "")
    sys.exit(bool(worse))


if __name__ == "__main__":
    main()
