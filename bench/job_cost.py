#!/usr/bin/env python3
"""What mpiwatch costs a whole job, from paired runs under Open MPI. Run it on an idle machine."""
import argparse
import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

HERE = Path(__file__).resolve().parent
TESTBED = HERE.parent / "tests/testbed"
MPIRUN = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "-n"]
LAMMPS = ["lmp", "-log", "none", "-in", str(TESTBED / "melt.lammps"), "-var", "steps"]


def cpu_seconds(process: Path) -> float:
    """With its threads that have ended. The number is what clock_getcpuclockid gives."""
    return time.clock_gettime(~int(process.name) << 3 | 2)


class Bench:
    def __init__(self, prefix: Path, work: Path, pairs: int, steps: int):
        self.library, self.work, self.pairs, self.steps = prefix / "lib/libmpiwatch.so", work, pairs, steps

    def build(self, source: Path) -> str:
        subprocess.run(["mpicc.openmpi", "-g", "-O1", "-w", "-pthread", source, "-o", self.work / source.stem],
                       check=True)
        return f"./{source.stem}"

    def start(self, command: list[str], watched: bool, **more: str) -> "subprocess.Popen[str]":
        environment = os.environ | {"LD_PRELOAD": str(self.library) if watched else "", "OMP_NUM_THREADS": "1"} | more
        return subprocess.Popen(command, cwd=self.work, env=environment, text=True, stdin=subprocess.PIPE,
                                stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)

    def wall_seconds(self, command: list[str], watched: bool) -> float:
        start = time.perf_counter()
        self.start(command, watched).communicate()
        return time.perf_counter() - start

    def paired(self, what: str, measure: Callable[[bool], float], pairs: int) -> float:
        """Returns the mean difference. The order alternates, and the interval is the 95% one of that mean."""
        runs = [{watched: measure(watched) for watched in (i % 2 == 0, i % 2 != 0)} for i in range(pairs)]
        added = [run[True] - run[False] for run in runs]
        bare, mean = statistics.mean(run[False] for run in runs), statistics.mean(added)
        margin = (1.96 + 2.7 / (pairs - 1)) * statistics.stdev(added) / pairs ** 0.5
        print(f"{what}: bare {bare * 1e3:.1f} ms, added {mean * 1e3:+.2f} ± {margin * 1e3:.2f} ms"
              f" ({mean / bare:+.2%} ± {margin / bare:.2%}), {pairs} pairs")
        return mean

    def startup(self) -> None:
        command = [*MPIRUN, "2", self.build(HERE / "resting.c"), "0"]
        self.paired("start and end of a job", lambda watched: self.wall_seconds(command, watched), self.pairs)

    def lammps_seconds(self, watched: bool) -> float:
        printed = self.start([*MPIRUN, "2", *LAMMPS, str(self.steps)], watched).communicate()[0]
        return float(re.findall(r"Loop time of ([\d.]+)", printed)[-1])

    def lammps(self) -> None:
        self.paired(f"LAMMPS, {self.steps:,} steps", self.lammps_seconds, self.pairs)

    def find_helper(self) -> Path:
        job_id = next(self.work.glob("mpiwatch-*/nodes")).parent.name.removeprefix("mpiwatch-")
        return Path("/proc", subprocess.check_output(["pgrep", "-f", f"helper .*{job_id}"], text=True).strip())

    def helper_start(self) -> None:
        used = []
        for _ in range(7):
            job = self.start([*MPIRUN, "2", self.build(HERE / "resting.c"), "2"], True)
            assert job.stdout is not None
            job.stdout.readline()
            time.sleep(1)
            used.append(cpu_seconds(self.find_helper()))
            job.communicate()
        print(f"helper with 2 ranks, up to a second after MPI_Init: {min(used):.3f} to {max(used):.3f} s")

    def helper(self) -> None:
        def kib(process: Path, field: str) -> int:
            return int(re.findall(rf"{field}:\s+(\d+)", (process / "status").read_text())[0])

        job = self.start([*MPIRUN, "128", self.build(HERE / "resting.c"), "390"], True, OMPI_MCA_pml="ob1")
        start = time.monotonic()
        assert job.stdout is not None
        for _ in range(128):
            job.stdout.readline()
        time.sleep(1)
        helper = self.find_helper()
        print(f"helper with 128 ranks, their start of {time.monotonic() - start:.0f} s: {cpu_seconds(helper):.2f} s")
        for first, last in (0, 30), (30, 120), (120, 240), (240, 360):
            before = cpu_seconds(helper)
            time.sleep(last - first)
            print(f"helper with 128 ranks, second {first} to {last}:"
                  f" {(cpu_seconds(helper) - before) / (last - first):.2%} of a core, own memory"
                  f" {kib(helper, 'RssAnon') / 1024:.1f} MiB, libraries {kib(helper, 'RssFile') / 1024:.1f} MiB")
        job.communicate()

    def cpu_time(self) -> None:
        """Samples every process of a job of about a minute with perf."""
        lammps = [*LAMMPS, str(round(60 * self.steps / self.lammps_seconds(False)))]
        for name, program in ("LAMMPS", lammps), ("Allreduce alone", [self.build(HERE / "fixed_work.c"), "60", "0"]):
            record = "perf record -q -o samples -e cpu-clock -c 500000 env".split()
            self.start([*record, f"LD_PRELOAD={self.library}", *MPIRUN, "2", *program], False).communicate()
            table = subprocess.check_output("perf report -q -i samples --stdio -F sample,comm,dso".split(), text=True,
                                            cwd=self.work, stderr=subprocess.DEVNULL)
            rows = [(int(row[0]) / 2000, row[1], row[2]) for row in map(str.split, table.splitlines()) if len(row) > 2]
            total = sum(seconds for seconds, _, _ in rows)
            own = sum(seconds for seconds, thread, _ in rows if thread.startswith("mpiwatch"))
            library = sum(seconds for seconds, thread, module in rows
                          if module.startswith("libmpiwatch") and not thread.startswith("mpiwatch"))
            print(f"{name}: {total:.0f} s of CPU, of which the library {library:.3f} s ({library / total:.2%}), and"
                  f" helper, monitor and watchers {own:.3f} s ({own / total:.2%})")

    def instructions(self) -> None:
        """Stepping is so slow that the clock ticks meanwhile. What that adds lies outside the wrapper's hot part."""
        listing = subprocess.check_output(["objdump", "-dC", "--no-show-raw-insn", self.library], text=True)
        hot = "".join(function for function in listing.split("\n\n")
                      if re.match(r"\w+ <(P?MPI_|.*::Wrap)Allreduce\b(?!.*cold)", function))
        texts = dict(re.findall(r"^ +(\w+):\t([^<#\n]*)", hot, re.MULTILINE))
        offsets = self.start([*MPIRUN, "1", self.build(HERE / "stepped_call.c")], True).communicate()[0].split()
        run = [texts[offset] for offset in offsets if offset in texts]
        print(*run, f"MPI_Allreduce in a dense loop runs these {len(run)} instructions of ours", sep="\n")

    def jitter(self) -> None:
        program = self.build(HERE / "fixed_work.c")
        cores = len(os.sched_getaffinity(0))
        for ranks in cores, cores - 1:
            for watched in False, True, True, False:
                lines = self.start([*MPIRUN, str(ranks), "--bind-to", "hwthread", program, "20", "100"],
                                   watched).communicate()[0].splitlines()
                often, share, longest = zip(*(map(float, line.split()) for line in lines))
                print(f"{ranks} ranks on {cores} cores, {'watched' if watched else 'bare':7}: a rank loses its core"
                      f" {statistics.mean(often):.1f} times a second, for {statistics.mean(share):.3%} of the time;"
                      f" the longest step is {max(longest) * 1e3:.1f} ms")

    def rank_memory(self) -> None:
        program = self.build(HERE / "resting.c")

        def private_kib(watched: bool) -> int:
            job = self.start([*MPIRUN, "1", program, "2"], watched)
            time.sleep(1.5)
            pid = subprocess.check_output(["pgrep", "-P", str(job.pid)], text=True).strip()
            status = Path("/proc", pid, "status").read_text()
            slots = [line.split()[0].split("-") for line in Path("/proc", pid, "maps").open() if "/rank-" in line]
            job.communicate()
            return int(re.findall(r"RssAnon:\s+(\d+)", status)[0]) + sum(int(b, 16) - int(a, 16) for a,
                                                                         b in slots) // 1024
        print(f"a rank: {(private_kib(True) - private_kib(False)) / 1024:.2f} MiB more, with its whole slot")

    def report_delay(self) -> None:
        program = self.build(TESTBED / "incident.c")
        for timeout in 3, 20:
            (self.work / "started").unlink(missing_ok=True)
            job = self.start([*MPIRUN, "2", program, "spin", "1"], True, MPIWATCH_TIMEOUT=str(timeout),
                             MPIWATCH_DIR=f"delay{timeout}")
            while not (hung := [report for report in self.work.glob(f"delay{timeout}/*/report.json")
                                if json.loads(report.read_text())["outcome"] == "hung"]):
                time.sleep(0.1)
            delay = hung[0].stat().st_mtime - (self.work / "started").stat().st_mtime - timeout
            print(f"timeout {timeout} s: the report stood {delay:.1f} s after it")
            job.terminate()
            job.communicate()

    def timing_error(self) -> None:
        command = [*MPIRUN, "2", self.build(HERE / "short_waits.c")]
        errors = []
        for run in range(5):
            own = float(self.start(command, True, MPIWATCH_DIR=f"run{run}").communicate()[0])
            report = json.loads(next(self.work.glob(f"run{run}/*/report.json")).read_text())
            errors.append(report["calls"]["MPI_Barrier"]["seconds"] / own - 1)
        print(f"time in short calls against the program's own measure: {min(errors):+.1%} to {max(errors):+.1%}")


def main() -> None:
    measures = ["startup", "lammps", "helper_start", "helper", "cpu_time", "instructions", "jitter", "rank_memory",
                "report_delay", "timing_error"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path, help="a build directory or an install")
    parser.add_argument("measures", nargs="*", default=measures, help=f"any of {', '.join(measures)}")
    parser.add_argument("--pairs", type=int, default=20)
    parser.add_argument("--steps", type=int, default=10000, help="of LAMMPS")
    options = parser.parse_args()
    for measure in options.measures:
        with tempfile.TemporaryDirectory() as work:
            getattr(Bench(options.prefix.resolve(), Path(work), options.pairs, options.steps), measure)()


if __name__ == "__main__":
    main()
