"""A program of each kind from wrong.c, which `score` runs in full, and the right programs nearest to them."""
import json
import re
import subprocess

import pytest
from causes import CAUSES, blames_the_machine, what_is_lacking, words_of

QUICK = ["tag_then_finalize", "open_wildcard", "freed_and_never_started", "wait_for_freed_request", "empty_broadcast",
         "short_broadcast", "buffer_too_small", "null_communicator", "before_init", "communicators_leak",
         "message_never_received"]


@pytest.fixture
def wrong(mpi):
    return mpi.build("mistakes/wrong.c", "-O0")


@pytest.fixture
def running(mpi, mpirun):
    return lambda name, **env: mpirun(2, mpi.build("mistakes/running.c", "-O0"), name, **env)


@pytest.mark.parametrize("name", QUICK)
def test_cause_is_given(mpirun, wrong, name):
    job = mpirun(CAUSES[name][0], wrong, name, MPIWATCH_TIMEOUT=1.5, MPIWATCH_ON_HANG="abort")
    job.wait_unless_the_launcher_deadlocks()
    assert what_is_lacking(name, job.report()) == [], job.text()
    assert not blames_the_machine(job.report())


def test_cause_is_in_the_first_report_of_a_failed_call(mpirun, wrong):
    """A scheduler may kill the helper with the ranks, and then there is no later one."""
    job = mpirun(3, wrong, "short_broadcast", MPIWATCH_DEBUG=1)
    job.wait_unless_the_launcher_deadlocks()
    verdicts = job.until(lambda: [verdict for log in job.directory.glob("mpiwatch-*/debug-*.log")
                                  for verdict in re.findall(r"publishes edition .*CRASHED.*\n", log.read_text())])
    assert verdicts and all(re.search(CAUSES["short_broadcast"][1][0], verdict) for verdict in verdicts), verdicts


def test_a_fatal_error_ends_the_job_as_it_would_without_us(mpi, mpirun, start, wrong, tmp_path):
    bare = start(*mpi.launcher(2), wrong, "negative_tag", directory=tmp_path / "bare")
    job = mpirun(2, wrong, "negative_tag")
    assert job.wait() == bare.wait() != 0


def test_failure_in_init_is_a_crash(mpirun, wrong):
    job = mpirun(2, wrong, "missing_send", OMPI_MCA_pml="none", UCX_TLS="none")
    assert job.wait() != 0
    assert "could not start MPI" in job.report("crashed")["verdict"]


@pytest.mark.parametrize("name", ["handle_errors", "differ_rightly"])
def test_right_program_gets_no_word(running, name):
    job = running(name).succeeds()
    assert job.stdout == "" and "CRASHED" not in job.stderr
    kinds = {finding["kind"] for finding in job.report("completed")["findings"]}
    assert not kinds & {"message-mismatch", "collective-mismatch", "pile-up", "rank-died"}, job.text()


@pytest.mark.parametrize("name", ["leak_requests", "run_ahead"])
def test_pile_is_told_while_the_job_runs(running, name):
    job = running(name, MPIWATCH_TIMEOUT=8)

    def piles():
        return [finding for file in job.report_files() for finding in json.loads(file.read_text())["findings"]
                if finding["kind"] == "pile-up" and finding["severity"] == "warning"]

    found = job.until(piles)
    (job.directory / "stop").touch()
    assert found and f"{name} (running.c:" in found[0]["where"], job.text()
    job.succeeds()


@pytest.mark.parametrize("mpi", ["openmpi"], indirect=True)
@pytest.mark.parametrize("fate, outcome, told", [("crash", "crashed", "SIGSEGV"), ("deadlock", "hung", "each other")])
def test_fate_of_spawned_ranks_is_the_jobs(mpi, mpirun, fate, outcome, told):
    job = mpirun(1, mpi.build("mistakes/running.c", "-O0"), "spawn", fate, MPIWATCH_TIMEOUT=2,
                 OMPI_MCA_btl="self,tcp", OMPI_MCA_btl_tcp_if_include="lo")

    def verdict_of_parent():
        reports = [json.loads(file.read_text()) for file in job.report_files() if "-spawn-" not in file.parent.name]
        return reports and reports[0]["outcome"] == outcome and reports[0]["verdict"]

    if fate == "crash":
        job.wait()  # Until then, the parent's report may know of its own end alone.
    verdict = job.until(verdict_of_parent)
    assert verdict and "2 spawned ranks" in verdict and told in verdict


@pytest.mark.parametrize("mpi", ["openmpi"], indirect=True)
def test_dataset_that_only_one_rank_creates(mpirun, tmp_path):
    if subprocess.run(["/usr/bin/python3", "-c", "import h5py._debian_h5py_mpi"], capture_output=True).returncode:
        pytest.skip("python3-h5py-mpi is not installed")
    (tmp_path / "save.py").write_text("""import h5py
from mpi4py import MPI
with h5py.File("fields.h5", "w", driver="mpio", comm=MPI.COMM_WORLD) as fields:
    if MPI.COMM_WORLD.rank == 0:
        fields.create_dataset("pressure", (100,), dtype="f8")
""")
    words = words_of(mpirun(2, "/usr/bin/python3", "save.py", MPIWATCH_TIMEOUT=3).report("hung")["findings"][0])
    assert re.search(r"save\.py:\d", words) and "HDF5" in words
