"""A command under `mpiwatch exec` behaves as it does alone, and its end is explained."""
import os
import pty
import signal
import subprocess
import sys

import pytest
from command_tools import Command


@pytest.fixture
def mpiwatch(prefix, tmp_path):
    return Command(prefix, tmp_path)


def first_finding(mpiwatch, script):
    file = mpiwatch.work / "task"
    file.write_text(script)
    file.chmod(0o755)
    mpiwatch("exec", "--", file)
    return mpiwatch.json("report")["findings"][0]


def test_a_closed_stderr_ends_nothing(mpiwatch):
    reading, writing = os.pipe()
    os.close(reading)
    status = subprocess.call([mpiwatch.program, "exec", "--", "sh", "-c", "sleep 1; touch done"], cwd=mpiwatch.work,
                             env=mpiwatch.env | {"MPIWATCH_TIMEOUTT": "3"}, stderr=writing)
    os.close(writing)
    assert status == 0 and (mpiwatch.work / "done").exists()


def test_the_reader_sees_the_command_close_its_output(mpiwatch, start):
    script = 'exec >&-; until [ -e seen ]; do sleep 0.1; done'
    start("sh", "-c", '"$0" exec -- sh -c "$1" | { cat; touch seen; }', mpiwatch.program, script).succeeds()


def test_a_real_time_signal_is_passed_on(mpiwatch):
    script = f"trap 'exit 5' {signal.SIGRTMIN + 1}; kill -{signal.SIGRTMIN + 1} $PPID; sleep 9 >&- 2>&- & wait"
    assert mpiwatch("exec", "--", "bash", "-c", script).returncode == 5


def test_a_terminals_hangup_is_passed_on(mpiwatch):
    pid, terminal = pty.fork()
    if pid == 0:
        os.chdir(mpiwatch.work)
        os.execve(mpiwatch.program, ["mpiwatch", "exec", "--", "sh", "-c", "echo up; exec sleep 20"], mpiwatch.env)
    os.read(terminal, 1)
    os.close(terminal)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGHUP


def test_a_task_that_lives_through_a_signal_completes(mpiwatch):
    assert mpiwatch("exec", "--", "sh", "-c", "trap : HUP; kill -HUP $PPID; sleep 7; true").returncode == 0
    assert mpiwatch.json("report")["outcome"] == "completed"


@pytest.mark.parametrize("mpi", ["mpich"], indirect=True)
def test_one_task_that_is_ended_from_outside_is_named(mpiwatch, mpi, start):
    job = start(*mpi.launcher(3), mpiwatch.program, "exec", "--", "sh", "-c",
                'sleep 1; [ "$PMI_RANK" = 1 ] && kill $$; exec sleep 3')
    finding = job.report("crashed")["findings"][0]
    assert finding["ranks"] == [1] and "SIGTERM from another process" in finding["summary"]


def test_a_crash_inside_a_script_is_told_from_its_status(mpiwatch):
    finding = first_finding(mpiwatch, "#!/bin/sh\nsh -c 'kill -SEGV $$'\nexit $?\n")
    assert "SIGSEGV" in finding["evidence"][0] and "ended itself" not in finding["advice"]


def test_a_closed_pipe_is_no_bug_of_the_programs(mpiwatch):
    assert "reads its output" in first_finding(mpiwatch, "#!/bin/sh\nkill -PIPE $$\n")["advice"]


@pytest.mark.parametrize("line, cause", [("no-such-python\n", "interpreter no-such-python"), ("sh\r\n", "Windows")])
def test_env_finds_no_interpreter(mpiwatch, line, cause):
    assert cause in first_finding(mpiwatch, f"#!/usr/bin/env {line}")["evidence"][0]


def test_a_task_that_fails_at_once_has_its_limits(mpiwatch, start):
    assert start("prlimit", "--nofile=100", mpiwatch.program, "exec", "--", "false").wait() == 1
    facts = mpiwatch.json("report")["view"]["nodes"][0]["usage"]["facts"]
    assert facts["limit on open files"] == "100" and not any("absl" in name for name in facts)


def test_a_script_is_known_by_its_own_name(mpiwatch):
    (mpiwatch.work / "train.py").touch()
    mpiwatch("exec", "--", sys.executable, "train.py")
    assert mpiwatch.json("report")["job"]["program"] == "train.py"


def test_a_sanitized_program_starts(mpiwatch):
    subprocess.run(["gcc", "-fsanitize=address", "-x", "c", "-", "-o", mpiwatch.work / "app"], check=True, text=True,
                   input="int main(void) { return 5; }")
    assert mpiwatch("exec", "--", "setarch", "-R", "./app", ASAN_OPTIONS="detect_leaks=0").returncode == 5


def test_check_keeps_why_it_could_use_no_file(mpiwatch):
    result = subprocess.run([mpiwatch.program, "check"], cwd="/proc", capture_output=True,
                            env=mpiwatch.env | {"MPIWATCH_DIR": str(mpiwatch.work)})
    report = mpiwatch.json("report")
    assert (result.returncode, report["outcome"], report["findings"][0]["kind"]) == (1, "completed", "io-stall")
    assert "/proc: " in report["findings"][0]["evidence"][0]
