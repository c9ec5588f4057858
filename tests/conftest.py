"""Fixtures for tests that run real MPI jobs on this machine. None needs root.

CTest sets TEST_PREFIX to the build tree, which is laid out like an install. By hand:

    TEST_PREFIX=build python3 -m pytest tests/e2e -k openmpi
"""
import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

TESTS = Path(__file__).resolve().parent
PREFIX = Path(os.environ.get("TEST_PREFIX", TESTS.parent / "build")).resolve()
PATIENCE = 40  # seconds; only a test that fails waits this long

# Tests run more ranks than there are CPUs, and may run as root.
ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1", "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none", "OMPI_MCA_mpi_yield_when_idle": "1", "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader", "OMPI_MCA_odls_base_sigkill_timeout": "0", "OMP_NUM_THREADS": "1",
    "UCX_TLS": "sm,self", "UCX_LOG_LEVEL": "error"}


def pytest_configure(config):
    config.addinivalue_line("markers", "alone: a short deadline is part of the test, so CTest runs nothing beside it")


def until(condition, seconds=PATIENCE):
    end = time.monotonic() + seconds
    while not (result := condition()) and time.monotonic() < end:
        time.sleep(0.05)
    return result


class Job:
    """A command that runs in its own directory, with its output in files."""

    until = staticmethod(until)

    def __init__(self, command, directory, env):
        self.directory = directory
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("MPIWATCH_", "SLURM_"))}
        # Two of Open MPI's launchers race to create and remove the session directory that they would share.
        self.session = tempfile.mkdtemp(prefix="session-")
        inherited["OMPI_MCA_orte_tmpdir_base"] = self.session
        with open(directory / "stdout", "w") as out, open(directory / "stderr", "w") as err:
            # The input stays open, as a terminal's does. MPICH's mpirun passes an end of input on to its proxy, and
            # dies of SIGPIPE if the ranks were so brief that the proxy has left.
            self.process = subprocess.Popen([str(word) for word in command], cwd=directory, stdin=subprocess.PIPE,
                                            stdout=out, stderr=err,
                                            env=inherited | ENVIRONMENT | {k: str(v) for k, v in env.items()})

    @property
    def stdout(self):
        return (self.directory / "stdout").read_text(errors="replace")

    @property
    def stderr(self):
        return (self.directory / "stderr").read_text(errors="replace")

    def wait(self):
        return self.process.wait(PATIENCE)

    def wait_unless_the_launcher_deadlocks(self):
        """For a job that fails while ranks are in MPI_Finalize. The report must then do without its status."""
        until(lambda: self.process.poll() is not None)
        self.stop()
        # Open MPI 4's mpirun may crash there too, and is then not held for the report.
        until(lambda: self.report()["edition"]["stage"] != "interim")

    def succeeds(self):
        assert self.wait() == 0, self.stderr
        return self

    def report_files(self):
        return sorted(self.directory.glob("mpiwatch-*/report.json"))

    def report(self, outcome=None):
        """The job's one report. With `outcome`, it waits for that one."""
        def read():
            found = self.report_files()
            assert len(found) < 2, found
            return json.loads(found[0].read_text()) if found else None

        until(lambda: (report := read()) and outcome in (None, report["outcome"]))
        report = read()
        assert report, self.stderr
        assert outcome in (None, report["outcome"]), self.text()
        return report

    def text(self):
        return self.report_files()[0].with_suffix(".txt").read_text()

    def stop(self):
        if self.process.poll() is None:
            self.process.terminate()
            # Open MPI 4's mpirun can deadlock by itself when it ends ranks that are in MPI_Finalize.
            if not until(lambda: self.process.poll() is not None, 10):
                self.process.kill()
            self.process.wait(PATIENCE)
        self.process.stdin.close()
        shutil.rmtree(self.session, ignore_errors=True)


@pytest.fixture(scope="session")
def prefix():
    assert (PREFIX / "lib/libmpiwatch.so").exists(), f"build first: there is no library under {PREFIX}"
    return PREFIX


@pytest.fixture(scope="session")
def library(prefix):
    return prefix / "lib/libmpiwatch.so"


@pytest.fixture
def start(tmp_path):
    """start(*command, directory=tmp_path, **environment) gives a Job, which ends with the test."""
    jobs = []

    def start_job(*command, directory=tmp_path, **env):
        directory.mkdir(exist_ok=True)
        jobs.append(Job(command, directory, env))
        return jobs[-1]

    yield start_job
    for job in jobs:
        job.stop()


class Mpi:
    def __init__(self, name, binaries):
        self.name, self.binaries = name, binaries

    def tool(self, name):
        return shutil.which(f"{name}.{self.name}")

    def build(self, source, *flags):
        """Compiles a C, C++ or Fortran program once for all tests. A relative path starts at tests/."""
        source = TESTS / source
        binary = self.binaries / f"{abs(hash(flags))}" / source.stem
        if not binary.exists():
            binary.parent.mkdir(exist_ok=True)
            compiler = self.tool({".c": "mpicc", ".cc": "mpicxx", ".f90": "mpif90"}[source.suffix])
            subprocess.run([compiler, "-g", "-O1", "-w", "-pthread", source, "-o", binary, *flags], check=True,
                           cwd=binary.parent)
        return binary

    def launcher(self, ranks):
        return [self.tool("mpirun"), "-n", ranks]


@pytest.fixture(scope="session", params=["openmpi", "mpich"])
def mpi(request, tmp_path_factory):
    mpi = Mpi(request.param, tmp_path_factory.mktemp(request.param))
    if not mpi.tool("mpirun") or not mpi.tool("mpicc"):
        pytest.skip(f"mpirun.{mpi.name} or mpicc.{mpi.name} is not installed")
    return mpi


@pytest.fixture
def mpirun(mpi, start, library):
    """mpirun(ranks, *command, **environment) starts a job with the library preloaded into the launcher."""
    return lambda ranks, *command, **env: start(*mpi.launcher(ranks), *command, **{"LD_PRELOAD": library} | env)
