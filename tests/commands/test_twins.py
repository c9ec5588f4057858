"""What real runs record of their set-up and their ids, as diff, check and report see it."""
import json
import sys
from pathlib import Path
from typing import Any

import pytest
from command_tools import Command


@pytest.fixture
def mpiwatch(prefix: Path, tmp_path: Path) -> Command:
    return Command(prefix, tmp_path)


def facts_of(mpiwatch: Command) -> Any:
    return mpiwatch.json("report")["view"]["nodes"][0]["usage"]["facts"]


def test_diff_compares_parameter_files_by_their_settings(mpiwatch: Command, start: Any) -> None:
    files = {"plain": b"btl=self,tcp\n", "edited": b"# mine\r\n btl = self, tcp \r\n",
             "other": b"btl=self\n-x API_KEY=hunter2\n", "missing": None}
    for name, text in files.items():
        home = mpiwatch.work / name
        (home / ".openmpi").mkdir(parents=True)
        if text:
            (home / ".openmpi/mca-params.conf").write_bytes(text)
        start(mpiwatch.program, "exec", "--", "sleep", 0.5, directory=home, HOME=home).succeeds()

    def differences(other: str) -> dict[str, tuple[str, str]]:
        return {one["name"].replace("~/.openmpi/mca-params.conf", "FILE"): (one["a"], one["b"])
                for one in mpiwatch.json("diff", "plain", other)["differences"] if one["area"] == "settings"}

    assert not differences("edited")
    assert differences("other") == {"setting btl in FILE": ("self,tcp", "self"),
                                    "setting API_KEY in FILE": ("none", "hidden")}
    assert differences("missing")["parameter file FILE"] == ("present", "none")
    assert "hunter2" not in json.dumps(mpiwatch.json("report", "other"))


def test_a_library_that_is_loaded_late_is_recorded(mpiwatch: Command, start: Any) -> None:
    """On a busy machine it may miss the second reading, so the task runs until one has it."""
    work = ("import ctypes, os, time\nwhile time.process_time() < 0.3: pass\n"
            "ctypes.CDLL('libresolv.so.2')\nwhile not os.path.exists('stop'): pass")
    job = start(mpiwatch.program, "exec", "--timeout", 4, "--", sys.executable, "-c", work)
    assert job.until(lambda: any("build of libresolv" in record.read_text()
                                 for record in mpiwatch.work.glob("mpiwatch-*/nodes/*.json")))
    (mpiwatch.work / "stop").touch()
    job.succeeds()
    assert "(libresolv" in facts_of(mpiwatch)["build of libresolv"]


def test_check_records_the_mpi_that_a_job_would_load(mpiwatch: Command, start: Any) -> None:
    assert start(mpiwatch.program, "check").wait() in (0, 1)
    assert {"build of libmpi", "build of libmpich"} & set(facts_of(mpiwatch))


def test_a_task_of_an_array_is_found_by_its_id(mpiwatch: Command, start: Any) -> None:
    start(mpiwatch.program, "exec", "--", "true", SLURM_JOB_ID=29, SLURM_ARRAY_JOB_ID=28, SLURM_ARRAY_TASK_ID=1,
          SLURM_STEP_ID=0, SLURM_PROCID=0, SLURM_STEP_NUM_TASKS=1).succeeds()
    for job in "28", "28_1", "28_1.0", "29", "29.0":
        assert mpiwatch.json("report", job)["job"]["id"] == "29.0"
