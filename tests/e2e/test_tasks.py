"""Batch scripts and tasks that are watched from outside. The scheduler's part is played by its variables."""
import itertools
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

SCHEDULERS = {
    "pbs": ({"PBS_ENVIRONMENT": "PBS_BATCH", "PBS_JOBID": "{}.server"}, "{}.server"),
    "lsf": ({"LSB_JOBID": "{}", "LSB_JOBINDEX": "4"}, "{}-4-"),
    "flux": ({"FLUX_ENCLOSING_ID": "f{}"}, "f{}")}
PYTHON = sys.executable
JOB_NUMBERS = itertools.count(os.getpid() * 1000)


@pytest.fixture
def batch(start, library, tmp_path):
    """batch(script) runs it as the leader of a session, as PBS does."""
    sessions = []

    def submit(script, scheduler="pbs", shell="bash", **env):
        (tmp_path / "job.sh").write_text(script)
        number = next(JOB_NUMBERS)
        variables = {name: value.format(number) for name, value in SCHEDULERS[scheduler][0].items()}
        words = [f"{name}={value}" for name, value in {"LD_PRELOAD": library, **variables}.items()]
        job = start("setsid", "env", *words, shell, "job.sh", **{"MPIWATCH_TIMEOUT": 2} | env)
        job.id = SCHEDULERS[scheduler][1].format(number)
        sessions.append(job.process)
        return job

    yield submit
    for process in sessions:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)


def idle_finding(job):
    assert job.until(lambda: "nothing is happening" in job.stderr), job.stderr
    finding = job.report()["findings"][0]
    assert (finding["kind"], finding["severity"]) == ("job-idle", "warning")
    return " ".join(finding["evidence"])


def helpers_of(job):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if b"job-helper" in (process / "cmdline").read_bytes() and (process / "fd/2").samefile(
                    job.directory / "stderr"):
                found.append(process)
        except OSError:
            pass  # It has ended.
    return found


@pytest.mark.parametrize("shell", ["bash", "dash"])
@pytest.mark.parametrize("script, status", [("true", 0), ("exit 3", 3), ("sleep 3; ls; exit 5", 5)])
def test_a_script_ends_as_it_would_and_leaves_nothing(batch, shell, script, status):
    job = batch(script, shell=shell)
    assert (job.wait(), job.stderr) == (status, "")
    assert "mpiwatch" not in job.stdout and not list(job.directory.glob("mpiwatch-*"))
    assert job.until(lambda: not helpers_of(job))


def test_a_task_gets_no_thread_handler_or_descriptor(batch):
    script = "grep -hE 'Threads|SigCgt|SigIgn' /proc/$$/status /proc/self/status; ls /proc/$$/fd; true"
    watched = batch(script, shell="dash").succeeds().stdout
    assert watched == batch(script, shell="dash", MPIWATCH_TASKS=0).succeeds().stdout


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_the_report_has_the_schedulers_id(batch, scheduler):
    job = batch("exit 4", scheduler, MPIWATCH_KEEP="all")
    assert (job.wait(), job.stderr) == (4, "")
    report = job.report("crashed")
    assert report["job"]["id"] == job.id
    assert "exited with status 4" in report["verdict"]


def test_nothing_is_watched_outside_a_job_or_when_turned_off(batch, start, library):
    job = batch("env", MPIWATCH_TASKS="off", MPIWATCH_KEEP="all").succeeds()
    assert "MPIWATCH_LAUNCH" not in job.stdout and not job.report_files()
    job = start("env", LD_PRELOAD=library, SLURM_JOB_ID=7, MPIWATCH_KEEP="all").succeeds()
    assert "MPIWATCH_LAUNCH" not in job.stdout and not job.report_files()


@pytest.mark.parametrize("script, said", [
    (f"{PYTHON} -c 'import time\nwhile True: time.sleep(0.3)'", "sleeps and wakes in a loop, at <module> (<string>:2)"),
    ("sleep infinity", "sleep sleeps with no end"),
    ("mkfifo in; exec 3<>in; cat <in", "cat waits for standard input"),
    (f"{PYTHON} -c 'import threading as t; lock = t.Lock(); lock.acquire(); lock.acquire()'",
     "waits for another thread, or for a lock that one holds, at <module> (<string>:1)"),
    (f"{PYTHON} -c 'import socket as s; a = s.create_server((\"127.0.0.1\", 0));"
     " s.create_connection(a.getsockname(), 999).recv(1)'", "poll on a network connection to 127.0.0.1 port")])
def test_says_what_an_idle_script_waits_for(batch, script, said):
    assert said in idle_finding(batch(script))


@pytest.mark.parametrize("command", ["sleep 0.3", "sleep 0.08"])
def test_says_that_a_script_loops_whether_or_not_its_command_is_caught(batch, command):
    job = batch(f"while [ ! -e done ]; do {command}; done")
    assert "in a loop" in idle_finding(job)
    assert job.report()["findings"][0]["advice"].startswith("See what the loop")


def test_an_orphan_that_works_keeps_the_job_from_being_idle(batch):
    job = batch("setsid -f sh -c 'timeout 5 sha1sum /dev/zero; touch done'; while [ ! -e done ]; do sleep 0.3; done")
    # On a busy machine it is rightly told that others take its CPU.
    assert "nothing is happening" not in job.succeeds().stderr and "HUNG" not in job.stderr


@pytest.mark.parametrize("on_hang, ends", [("abort", False), ("abort-any", True)])
def test_only_abort_any_ends_an_idle_script(batch, on_hang, ends):
    job = batch("mkfifo go; cat go; echo went on", MPIWATCH_ON_HANG=on_hang)
    idle_finding(job)
    if not ends:
        assert not job.until(lambda: job.process.poll() is not None, 3)
        (job.directory / "go").write_text("")
    assert (job.wait() != 0, "went on" in job.stdout) == (ends, not ends)
    assert job.report_files()


def test_finds_the_one_blocked_process_among_many(batch):
    job = batch("exec 9>lock; flock 9; flock lock true & sleep 0.2; for i in $(seq 40); do sleep 99 & done; wait")
    finding = job.report("hung")["findings"][0]
    assert finding["kind"] == "io-stall" and "/lock" in finding["summary"]


def test_one_helper_serves_all_steps(batch):
    step = "PMI_RANK=0 PMI_SIZE=1 MPI_LOCALRANKID=0 MPIWATCH_LAUNCH_ID=step$i"
    job = batch(f"for i in 1 2 3 4; do {step} sleep 99 & done; wait", MPIWATCH_KEEP="all", MPIWATCH_TIMEOUT=99)
    assert job.until(lambda: len(job.report_files()) == 5)
    assert len(helpers_of(job)) == 1


def test_a_shell_that_is_a_steps_task_is_the_root_of_its_commands(batch):
    job = batch("PMI_RANK=0 MPI_LOCALRANKID=0 bash -c 'echo $$; printenv MPIWATCH_LAUNCH_ROOT; true'").succeeds()
    shell, _, root = job.stdout.split()[:3]
    assert root == shell


def test_a_slow_stream_from_a_socket_is_work(batch):
    job = batch(f"""{PYTHON} -c 'import socket, time
server = socket.create_server(("127.0.0.1", 0))
sender = socket.create_connection(server.getsockname())
receiver = server.accept()[0]
for _ in range(50):
    sender.send(bytes(2000)); receiver.recv(2000); time.sleep(0.1)'""")
    assert job.succeeds().stderr == ""


def test_a_sleep_that_was_suspended_still_has_an_end(batch):
    job = batch("sleep 5 & sleep 0.2; kill -STOP $!; sleep 0.1; kill -CONT $!; wait")
    assert job.succeeds().stderr == ""


def test_mpi_ranks_take_the_place_of_their_script(batch, mpi):
    program = mpi.build("reach/programs/minimal.c")
    launcher = " ".join(map(str, mpi.launcher(2)))
    job = batch(f"{launcher} sh -c 'sleep 1.5; {program}'", MPIWATCH_TIMEOUT=20).succeeds()
    assert job.report("completed")["calls"]["MPI_Init"]["count"] == 2
    assert job.stderr.count("mpiwatch: ") == 1


def test_a_healthy_mpi_job_leaves_nothing_on_request(mpirun, mpi):
    job = mpirun(2, mpi.build("reach/programs/minimal.c"), MPIWATCH_KEEP="problems").succeeds()
    assert "no problem found" in job.stderr and "report.txt" not in job.stderr
    assert not list(job.directory.glob("mpiwatch-*"))


def test_a_program_of_musl_starts(start, library, tmp_path):
    if not shutil.which("musl-gcc"):
        pytest.skip("musl-gcc is not installed")
    (tmp_path / "plain.c").write_text("#include <unistd.h>\nint main(void) { _exit(6); }\n")
    subprocess.run(["musl-gcc", "plain.c", "-o", "plain"], cwd=tmp_path, check=True)
    job = start(tmp_path / "plain", LD_PRELOAD=library, LSB_JOBID=1)
    assert (job.wait(), job.stderr) == (6, "")


@pytest.mark.parametrize("rank, flags, bound", [
    (0, ["--nv"], True), (0, ["--writable"], False), (0, ["-B", "/b", "-cw"], False), (None, [], False)])
def test_a_container_runtime_gets_no_preload_but_binds_for_a_rank(start, library, tmp_path, rank, flags, bound):
    source = tmp_path / "runtime.c"
    source.write_text('#include <stdio.h>\nint main(int n, char** words) {\n'
                      '  for (char** entry = words + n + 1; *entry; ++entry) puts(*entry);\n}\n')
    subprocess.run(["cc", source, "-o", tmp_path / "apptainer"], check=True)
    place = {} if rank is None else {"PMI_RANK": rank, "PMI_SIZE": 1, "MPI_LOCALRANKID": 0, "LSB_JOBID": os.getpid()}
    job = start(tmp_path / "apptainer", "exec", *flags, "image", "app", "-w", LD_PRELOAD=library,
                APPTAINER_BIND="/a", **place)
    seen = dict(line.split("=", 1) for line in job.succeeds().stdout.splitlines() if "=" in line)
    assert "LD_PRELOAD" not in seen
    binds = seen["APPTAINER_BIND"].split(",")
    assert binds[0] == "/a" and (len(binds) > 1) == bound
    assert all(Path(bind.split(":")[0]).exists() for bind in binds[1:])
