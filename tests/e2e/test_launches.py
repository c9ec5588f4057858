"""Launches that run more than one program, fail late, or come with settings of their own."""
import json
import shutil
import subprocess

import pytest

AWKWARD = "e2e/programs/awkward.c"
FAULTY = "e2e/programs/faulty.c"


def outcomes(job):
    return sorted(json.loads(file.read_text())["outcome"] for file in job.report_files())


def test_failure_long_after_finalize(mpi, mpirun):
    job = mpirun(2, mpi.build(FAULTY), "late_status", 1, 0)
    assert job.wait() == 7
    assert "status 7 after MPI_Finalize" in job.report("completed")["verdict"]
    assert job.report()["verdict"] in job.stderr


def test_ranks_that_all_crash_past_our_handler_were_not_terminated(mpi, mpirun):
    job = mpirun(2, mpi.build(FAULTY), "all_segv", 0, 0)
    assert job.wait() != 0
    assert job.report("crashed")["findings"][0]["kind"] == "rank-died"


def test_script_under_exec_fails_after_its_mpi_job(mpi, start, prefix):
    job = start(prefix / "bin/mpiwatch", "exec", "--", "sh", "-c", '"$@"; exit 7', "sh", *mpi.launcher(2),
                mpi.build(AWKWARD))
    assert job.wait() == 7
    assert "status 7 after MPI_Finalize" in job.report("completed")["verdict"]
    assert not list(job.directory.glob("mpiwatch-*/nodes"))


@pytest.mark.parametrize("pause", [0, 2])
def test_failed_tool_in_a_ranks_script_is_no_crash(mpi, mpirun, pause):
    job = mpirun(2, "sh", "-c", f"$0 fails_without_mpi; sleep {pause}; $0", mpi.build(AWKWARD)).succeeds()
    assert job.report("completed")["calls"]["MPI_Allreduce"]["count"] == 2
    assert "CRASHED" not in job.stderr


def test_script_that_fails_with_its_program_is_a_crash(mpi, mpirun):
    job = mpirun(1, "sh", "-c", "$0 fails_without_mpi || exit", mpi.build(AWKWARD))
    assert job.wait() == 3
    assert "status 3 before MPI_Init" in job.report("crashed")["verdict"]


def test_daemon_of_a_launcher_is_no_script_that_goes_on(mpi, mpirun, tmp_path):
    daemon = shutil.copy("/bin/sh", tmp_path / "flux-shell")
    job = mpirun(1, daemon, "-c", "$0 fails_without_mpi; sleep 2; exit 3", mpi.build(AWKWARD))
    assert job.wait() == 3
    assert "status 3 before MPI_Init" in job.report("crashed")["verdict"]


def test_launch_without_mpi_under_exec_does_not_end_the_report(mpi, start, prefix):
    job = start(prefix / "bin/mpiwatch", "exec", "--", "sh", "-c", '"$@" sleep 0.5; "$@" "$0"', mpi.build(AWKWARD),
                *mpi.launcher(2)).succeeds()
    assert job.report("completed")["job"]["watched_ranks"] == 2


def test_task_that_runs_a_tool_linked_with_mpi_stays_a_task(mpi, start, prefix):
    job = start(*mpi.launcher(1), prefix / "bin/mpiwatch", "exec", "--", "sh", "-c",
                "$0 without_mpi; sleep 0.5; exit 4", mpi.build(AWKWARD))
    assert "task 0 on" in job.report("crashed")["verdict"] and "status 4" in job.report()["verdict"]


def test_launches_side_by_side_under_exec_keep_their_reports(mpi, start, prefix):
    launch = " ".join(map(str, mpi.launcher(2)))
    script = (f"{launch} {mpi.build(AWKWARD)} steady & until [ -e started ]; do sleep 0.1; done;"
              f"{launch} {mpi.build(FAULTY)} segv 1 3; touch stop; wait")
    job = start(prefix / "bin/mpiwatch", "exec", "--", "sh", "-c", script).succeeds()
    assert outcomes(job) == ["completed", "crashed"]


@pytest.mark.parametrize("mpi", ["openmpi"], indirect=True)
def test_second_program_of_a_launch_is_reported_to_its_end(mpi, mpirun):
    serial = "env $(env | grep -oE '^(OMPI_(COMM|MCA_(ess|orte|pmix))|PMIX_)[^=]*' | sed 's/^/-u /') PMI_RANK=0"
    job = mpirun(1, "sh", "-c", f"{serial} $0; {serial} $1 segv 0 3", mpi.build(AWKWARD), mpi.build(FAULTY))
    assert job.wait() != 0
    assert outcomes(job) == ["completed", "crashed"] and "CRASHED" in job.stderr
    assert not list(job.directory.glob("mpiwatch-*/nodes"))


@pytest.mark.parametrize("mpi", ["openmpi"], indirect=True)
@pytest.mark.parametrize("line, ours", [("orte_launch_agent = wrap orted", False), ("# orte_launch_agent = x", True)])
def test_a_configured_launch_agent_is_kept(mpirun, tmp_path, line, ours):
    (tmp_path / ".openmpi").mkdir()
    (tmp_path / ".openmpi/mca-params.conf").write_text(f"\n{line}\n")
    job = mpirun(1, "sh", "-c", "echo $OMPI_MCA_orte_launch_agent", HOME=tmp_path).succeeds()
    assert ("libmpiwatch" in job.stdout) == ours


def test_quiet_launch_without_mpi_says_nothing(mpirun):
    job = mpirun(1, "sleep", 4, MPIWATCH_TIMEOUT=0.5, MPIWATCH_QUIET=1).succeeds()
    assert job.stderr == ""


def test_the_jobs_own_cxx_runtime_does_not_reach_the_helper(mpi, mpirun, tmp_path):
    (tmp_path / "old").mkdir()
    subprocess.run(["cc", "-shared", "-x", "c", "/dev/null", "-o", tmp_path / "old/libstdc++.so.6"], check=True)
    job = mpirun(2, mpi.build(AWKWARD), LD_LIBRARY_PATH=tmp_path / "old").succeeds()
    assert job.report("completed")["job"]["watched_ranks"] == 2


def test_killed_rank_has_its_calls_named_from_a_rank_of_the_same_program(mpi, mpirun, tmp_path):
    program = mpi.build("e2e/programs/killed_early.c")
    twin = shutil.copy(program, tmp_path / "twin")
    job = mpirun(2, program, ":", "-n", 2, twin)
    assert job.wait() != 0
    sites = job.report("crashed")["view"]["nodes"][0]["sites"]
    sends = [site["where"] for site in sites if site["call"] == "MPI_Send"]
    assert [(where["module"], where["line"]) for where in sends] == [("twin", 15)]
