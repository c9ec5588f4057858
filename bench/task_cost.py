#!/usr/bin/env python3
"""What watching from outside costs, from paired runs on an idle machine.

Scripts run as PBS would start them. `step` needs an allocation of Slurm, so run it in a batch job.
"""
import argparse
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from job_cost import HERE, Bench, cpu_seconds

FILES = 5
BUILD = f"make -sB f{{1..{FILES}}}.o"


class TaskBench(Bench):
    def submit(self, script: str, watched: bool) -> "subprocess.Popen[str]":
        job = {"PBS_ENVIRONMENT": "PBS_BATCH", "PBS_JOBID": f"{os.getpid()}.bench"}
        # The session's leader counts as the script, so only it and its children may have the library.
        preload = f"LD_PRELOAD={self.library if watched else ''}"
        return self.start(["setsid", "env", preload, "bash", "-c", script], False, **job)

    def find_helper(self) -> Path:
        return next(process for process in Path("/proc").glob("[0-9]*") if process.exists()
                    and b"job-helper" in (process / "cmdline").read_bytes()
                    and f"{os.getpid()}.bench".encode() in (process / "environ").read_bytes())

    def in_turns(self, what: str, command: str) -> tuple[float, float]:
        """Two jobs take short turns at a command, so that the host's changes of speed cancel out.

        Returns the seconds added to a turn, and the helper's share of a core.
        """
        jobs = {watched: self.submit(f"while read -r; do {command}; echo; done", watched) for watched in (False, True)}

        def turn_seconds(watched: bool) -> float:
            job, start = jobs[watched], time.perf_counter()
            assert job.stdin is not None and job.stdout is not None
            print(file=job.stdin, flush=True)
            job.stdout.readline()
            return time.perf_counter() - start

        start = time.perf_counter()
        added = self.paired(what, turn_seconds, 15 * self.pairs)
        helper_share = cpu_seconds(self.find_helper()) / (time.perf_counter() - start)
        for job in jobs.values():
            job.communicate()
        return added, helper_share

    def process(self) -> None:
        added, _ = self.in_turns("20 processes that do nothing", "for i in {1..20}; do /bin/true; done")
        print(f"each process: {added / 20 * 1e3:+.3f} ms")

    def build_job(self) -> None:
        for number in range(1, FILES + 1):
            (self.work / f"f{number}.c").write_text(
                "#include <stdio.h>\n#include <stdlib.h>\n"
                f'int f{number}(char* s) {{ return printf("%d", atoi(s)); }}\n')
        added, helper_share = self.in_turns(f"a build of {FILES} one-line files", BUILD)
        # Wall time cannot show so small a share. An ordinary file takes as many processes as a small one.
        for compiler, pattern in ("mpicc.openmpi", "tests/e2e/programs/*.c"), ("c++ -std=c++20", "src/base/*.cc"):
            sources = list(HERE.parent.glob(pattern))
            start = time.perf_counter()
            subprocess.run([*compiler.split(), "-O2", "-g", "-w", "-c", f"-I{HERE.parent}/src", *sources],
                           cwd=self.work, check=True)
            seconds = (time.perf_counter() - start) / len(sources)
            print(f"against {pattern}, of {seconds:.2f} s each, that is {added / FILES / seconds:.2%}")
        print(f"the helper took {helper_share:.2%} of a core")

    def step(self) -> None:
        self.paired("srun true", lambda watched: self.wall_seconds(["srun", "true"], watched), self.pairs)

    def crowd(self) -> None:
        seconds = 60
        job = self.submit("for i in $(seq 1000); do sleep 999 & done; while echo working; do sleep 1; done", True)
        time.sleep(10)
        helper = self.find_helper()
        before = cpu_seconds(helper)
        time.sleep(seconds)
        share = (cpu_seconds(helper) - before) / seconds
        print(f"the helper of 1,000 processes: {share:.2%} of a core over {seconds} s")
        os.killpg(job.pid, signal.SIGKILL)
        job.communicate()


def main() -> None:
    measures = ["process", "build_job", "crowd"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path, help="a build directory or an install")
    parser.add_argument("measures", nargs="*", default=measures, help=f"any of {', '.join(measures)}, step")
    parser.add_argument("--pairs", type=int, default=20)
    options = parser.parse_args()
    for measure in options.measures:
        with tempfile.TemporaryDirectory() as work:
            getattr(TaskBench(options.prefix.resolve(), Path(work), options.pairs, 0), measure)()


if __name__ == "__main__":
    main()
