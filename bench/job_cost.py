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
from collections import Counter
from collections.abc import Callable
from pathlib import Path

HERE = Path(__file__).resolve().parent
TESTBED = HERE.parent / "tests/testbed"
MPIRUN = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "-n"]
LAMMPS = ["lmp", "-log", "none", "-in", str(TESTBED / "melt.lammps"), "-var", "steps"]


def cpu_seconds(process: Path) -> float:
    """With its threads that have ended. The number is what clock_getcpuclockid gives."""
    return time.clock_gettime(~int(process.name) << 3 | 2)


def loop_seconds(lammps: "subprocess.Popen[str]") -> float:
    return float(re.findall(r"Loop time of ([\d.]+)", lammps.communicate()[0])[-1])


class Bench:
    def __init__(self, prefix: Path, work: Path, pairs: int, steps: int, seconds: int = 360):
        self.seconds = seconds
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
        return loop_seconds(self.start([*MPIRUN, "2", *LAMMPS, str(self.steps)], watched))

    def lammps(self) -> None:
        self.paired(f"LAMMPS, {self.steps:,} steps", self.lammps_seconds, self.pairs)

    def find_helper(self) -> Path:
        job_id = next(self.work.glob("mpiwatch-*/nodes")).parent.name.removeprefix("mpiwatch-")
        return Path("/proc", subprocess.check_output(["pgrep", "-f", f"helper .*{job_id}"], text=True).strip())

    def start_resting(self, ranks: int, seconds: int) -> "subprocess.Popen[str]":
        """Returns a second after the last rank has left MPI_Init."""
        program = self.build(HERE / "resting.c")
        job = self.start([*MPIRUN, str(ranks), program, str(seconds)], True, OMPI_MCA_pml="ob1")
        assert job.stdout is not None
        for _ in range(ranks):
            job.stdout.readline()
        time.sleep(1)
        return job

    def helper_start(self) -> None:
        for ranks, runs in (2, 7), (128, 3):
            used, took = [], []
            for _ in range(runs):
                start = time.monotonic()
                job = self.start_resting(ranks, 3)
                took.append(time.monotonic() - start)
                used.append(cpu_seconds(self.find_helper()))
                job.communicate()
            print(f"helper with {ranks} ranks, up to a second after MPI_Init: {min(used):.3f} to {max(used):.3f} s"
                  f" of CPU, in {min(took):.0f} to {max(took):.0f} s")

    def helper(self) -> None:
        def kib(process: Path, field: str) -> int:
            return int(re.findall(rf"{field}:\s+(\d+)", (process / "status").read_text())[0])

        ends = [0, 30, *range(120, self.seconds + 1, 120)]
        job = self.start_resting(128, round(ends[-1] * 1.12))
        helper = self.find_helper()
        at_start = cpu_seconds(helper)
        for first, last in zip(ends, ends[1:]):
            before = cpu_seconds(helper)
            time.sleep(last - first)
            used = cpu_seconds(helper)
            print(f"helper with 128 ranks, second {first} to {last}: {(used - before) / (last - first):.3%} of a core"
                  f" ({(used - at_start) / last:.3%} since its start), own memory"
                  f" {kib(helper, 'RssAnon') / 1024:.1f} MiB, libraries {kib(helper, 'RssFile') / 1024:.1f} MiB")
        job.communicate()

    def sample_cpu(self, command: list[str], watched: bool) -> tuple["Counter[str]", str]:
        """Samples of CPU time by what it went on, and the job's output."""
        record = "perf record -q -o samples -e cpu-clock -c 500000 env".split()
        printed = self.start([*record, f"LD_PRELOAD={self.library if watched else ''}", *command],
                             False).communicate()[0]
        table = subprocess.check_output("perf report -q -i samples --stdio -F sample,comm,dso,sym".split(), text=True,
                                        cwd=self.work, stderr=subprocess.DEVNULL)
        samples: Counter[str] = Counter()
        for row in map(str.split, table.splitlines()):
            if len(row) > 4:
                part = ("processes" if row[1].startswith("mpiwatch") else
                        "library" if row[2].startswith("libmpiwatch") else
                        "clock" if row[2] == "[vdso]" or row[4].startswith("clock_gettime") else "job")
                samples[part] += int(row[0])
        return samples, printed

    def print_cpu_shares(self, name: str, command: Callable[[int], list[str]]) -> str:
        """`command` makes a job of so many seconds. A shorter bare one tells how much the program reads the clock."""
        bare, printed = self.sample_cpu(command(15), False)
        watched, _ = self.sample_cpu(command(60), True)
        shares = {part: watched[part] / watched.total() for part in ("library", "clock", "processes")}
        shares["clock"] -= bare["clock"] / bare.total()
        print(f"{name}: {sum(shares.values()):.2%} of its CPU time. The library {shares['library']:.3%}, its readings"
              f" of the clock {shares['clock']:.3%}, and helper, monitor and watchers {shares['processes']:.3%}")
        return printed

    def cpu_time(self) -> None:
        """Jobs of a minute, with a rank on each core."""
        cores = len(os.sched_getaffinity(0))
        mpirun = [*MPIRUN, str(cores)]
        # 2,000 atoms a rank.
        (self.work / "melt").write_text(
            (TESTBED / "melt.lammps").read_text().replace("\nmass", f"\nreplicate {max(cores // 2, 1)} 1 1\nmass"))
        lammps = [*mpirun, "lmp", "-log", "none", "-in", "melt", "-var", "steps"]
        steps_a_second = 2000 / loop_seconds(self.start([*lammps, "2000"], False))
        self.print_cpu_shares(f"LAMMPS on {cores} ranks", lambda s: [*lammps, str(round(s * steps_a_second))])
        program = self.build(HERE / "reductions.c")
        for name, transport in ("shared memory", "vader"), ("TCP", "tcp"):
            options = ["--mca", "pml", "ob1", "--mca", "btl", f"self,{transport}", "--mca", "btl_tcp_if_include", "lo"]
            printed = self.print_cpu_shares(f"MPI_Allreduce alone, over {name}",
                                            lambda s: [*mpirun, *options, program, str(s)])
            print(f"  A bare call takes {printed.split()[0]} us.")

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
    parser.add_argument("--seconds", type=int, default=360, help="for which `helper` follows 128 ranks")
    options = parser.parse_args()
    for measure in options.measures:
        with tempfile.TemporaryDirectory() as work:
            bench = Bench(options.prefix.resolve(), Path(work), options.pairs, options.steps, options.seconds)
            getattr(bench, measure)()


if __name__ == "__main__":
    main()
