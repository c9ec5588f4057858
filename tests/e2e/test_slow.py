"""Slow jobs and `mpiwatch check`, as far as they can be judged on a busy machine. The drills do the rest."""
import os
from pathlib import Path
from typing import Any


def test_ranks_on_one_cpu_are_found(mpi: Any, mpirun: Any) -> None:
    cpu = min(os.sched_getaffinity(0))
    job = mpirun(3, "taskset", "-c", cpu, mpi.build("testbed/incident.c"), "steady", 0, 2).succeeds()
    report = job.report("completed")
    finding = next(finding for finding in report["findings"] if finding["kind"] == "cpu-oversubscribed")
    assert finding["ranks"] == [0, 1, 2]
    assert f"only CPU {cpu}" in finding["evidence"][0]
    assert report["exclude"] == ""


def test_check_records_its_probes_and_exits_by_its_verdict(start: Any, prefix: Path, tmp_path: Path) -> None:
    job = start(prefix / "bin/mpiwatch", "check")
    status = job.wait()
    report = job.report("completed")
    assert status == any(finding["severity"] != "note" for finding in report["findings"])
    probes = report["view"]["nodes"][0]["usage"]["probes"]
    assert [probe.get("kind", "cpu") for probe in probes] == ["files", "memory", "cpu"]
    assert all(probe["seconds"] > 0 for probe in probes)
    assert not list(tmp_path.glob(".mpiwatch-check-*"))


def test_check_says_why_it_cannot_use_the_directory(start: Any, prefix: Path, tmp_path: Path) -> None:
    job = start("env", "--chdir=/proc", prefix / "bin/mpiwatch", "check", "--dir", tmp_path)
    assert job.wait() == 1
    assert "the working directory cannot be used" in job.stderr
    assert "one small file in /proc: No such file or directory" in " ".join(job.stderr.split())
