"""A rank runs out of something, and the verdict says of what."""
import os
import subprocess

import pytest

LIMITS = "e2e/programs/limits.c"
SMALL_STACK = ["sh", "-c", 'ulimit -S -s 8192; exec "$@"', "sh"]
NOT_FOR_ROOT = pytest.mark.skipif(os.geteuid() == 0, reason="root is exempt from this limit")


def assert_met(report, resource, *words):
    first = report["findings"][0]
    assert first["figures"].get("limit", {}).get("gauge", {}).get("resource") == resource, first
    said = " ".join([first["title"], *first["evidence"], first["advice"]])
    assert [word for word in words if word not in said] == [], said
    assert report["exclude"] == ""


def ended(job):
    assert job.wait() != 0
    return job.report()


@pytest.mark.parametrize("mode, resource, words", [
    ("stack", "stack", ["ulimit -s", "8 MiB", "24 MiB"]),
    ("stack-before-init", "stack", ["ulimit -s"]),
    ("recursion", "stack", ["descend does not call itself"]),
    ("thread-stack", "thread-stack", ["ulimit -s "]),
    ("openmp-stack", "openmp-stack", ["export OMP_STACKSIZE=128M"]),
    ("files", "open-files", ["200 open files", "ulimit -n"]),
    ("memory", "virtual-memory", ["4 GiB", "ulimit -v"]),
    ("file-size", "file-size", ["result", "ulimit -f"]),
    ("cpu", "cpu-time", ["ulimit -t"]),
    ("cpu-hard", "cpu-time", ["hard limit"]),
    ("bad-pointer-in-thread", None, ["bug"]),
    ("bad-pointer-under-limits", None, ["bug"]),
    ("mapped-past-the-end", None, ["SIGBUS"]),
    pytest.param("processes", "processes", ["ulimit -u"], marks=NOT_FOR_ROOT),
    pytest.param("lock", "locked-memory", ["ulimit -l"], marks=NOT_FOR_ROOT)])
def test_death(mpi, mpirun, mode, resource, words):
    assert_met(ended(mpirun(2, *SMALL_STACK, mpi.build(LIMITS, "-fopenmp"), mode)), resource, *words)


def test_cpu_time_is_counted_as_the_kernel_charges_it(mpi, mpirun, start, tmp_path):
    program = mpi.build(LIMITS, "-fopenmp")
    # A neighbour that runs between the clock's ticks has its time charged to the rank.
    start("sh", "-c", "while :; do /bin/true; sleep 0.001; done", directory=tmp_path / "neighbour")
    assert_met(ended(mpirun(2, program, "cpu-hard")), "cpu-time", "hard limit")


@pytest.fixture
def small_disk(tmp_path):
    """The start of a command that runs with a small file system on "disk"."""
    (tmp_path / "disk").mkdir()
    command = ["unshare", "-Urm", "sh", "-c", 'mount -t tmpfs -o size=1m,nr_inodes=20 tmpfs disk && exec "$@"', "sh"]
    if subprocess.run([*command, "true"], cwd=tmp_path).returncode != 0:
        pytest.skip("user namespaces are not allowed")
    return command


@pytest.mark.parametrize("mode, resource, words", [
    ("space", "space", ["/disk is full", "/disk/result"]),
    ("inodes", "inodes", ["20 inodes"]),
    ("mapped", "space", ["SIGBUS because", "/disk/mapped"])])
def test_full_file_system(mpi, start, library, small_disk, mode, resource, words):
    job = start(*small_disk, "env", f"LD_PRELOAD={library}", *mpi.launcher(2), mpi.build(LIMITS, "-fopenmp"), mode,
                "disk")
    assert_met(ended(job), resource, *words)


def test_task_that_fills_its_directory(start, prefix, small_disk, tmp_path):
    job = start(*small_disk, prefix / "bin/mpiwatch", "exec", "--", "sh", "-c", "cat /dev/zero >disk/result")
    assert_met(ended(job), "space", "/disk is full")


def test_task_whose_file_is_too_large(start, prefix):
    job = start("bash", "-c", 'ulimit -S -f 4096; exec "$@"', "bash", prefix / "bin/mpiwatch", "exec", "--", "dd",
                "if=/dev/zero", "of=result", "bs=1M", "count=8")
    assert_met(ended(job), "file-size", "4 MiB")


def test_stall_at_a_limit(mpi, mpirun):
    job = mpirun(2, mpi.build(LIMITS, "-fopenmp"), "files-and-wait", MPIWATCH_TIMEOUT=2)
    assert job.until(lambda: "open files" in job.stderr), job.stderr
    assert_met(job.report("hung"), "open-files", "rank 1", "probably")


def test_output_that_nobody_reads(mpi, mpirun, tmp_path):
    script = '"$@" | until [ -e done ]; do sleep 0.1; done'
    job = mpirun(2, "sh", "-c", script, "sh", mpi.build(LIMITS, "-fopenmp"), "print", MPIWATCH_TIMEOUT=2)
    assert job.until(lambda: "nobody reads the job's standard output" in job.stderr), job.stderr
    assert job.report("hung")["findings"][0]["ranks"] == [1]
    (tmp_path / "done").touch()


def test_threads_keep_their_results_and_leave_nothing(mpi, mpirun):
    mpirun(2, mpi.build(LIMITS, "-fopenmp"), "threads-come-and-go").succeeds().report("completed")
