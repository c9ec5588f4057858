"""What the tests of the mpiwatch command share."""
import json
import os
import subprocess
from pathlib import Path
from typing import Any

SAMPLE = Path(__file__).resolve().parents[1] / "data/format-1"
HOSTILE = "</td></svg><img src=x onerror=alert(1)>\"'<script>alert(2)</script>\x1b[2J\u202e$(id)"
# Values with a grammar of their own. All other strings are free text.
STRUCTURED = {"kind", "severity", "outcome", "occasion", "phase", "ranks", "waits_for", "cpus"}


class Command:
    """The program, run in a directory of its own."""

    def __init__(self, prefix: Path, work: Path) -> None:
        self.program, self.work = str(prefix / "bin/mpiwatch"), work
        self.env = {name: value for name, value in os.environ.items()
                    if not name.startswith(("MPIWATCH_", "SLURM_", "NO_COLOR"))}

    def __call__(self, *words: object, stdin: str = "", **env: str) -> "subprocess.CompletedProcess[str]":
        return subprocess.run([self.program, *map(str, words)], cwd=self.work, env=self.env | env, input=stdin,
                              capture_output=True, text=True, timeout=60)

    def json(self, *words: object) -> Any:
        result = self(*words, "--json")
        assert result.returncode in (0, 1), result.stderr
        return json.loads(result.stdout)

    def refusal(self, *words: object) -> str:
        """The one line with which the command gives up."""
        result = self(*words)
        assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1), result
        return result.stderr

    def save(self, name: str, report: Any) -> Path:
        (self.work / name).mkdir(parents=True)
        path = self.work / name / "report.json"
        path.write_text(json.dumps(report))
        return path


def sample_report() -> Any:
    """Of a real job: rank 3 of 6, on node02, is stuck in solve_forever."""
    return json.loads((SAMPLE / "report.json").read_text())


def made_hostile(value: Any, name: str = "") -> Any:
    if isinstance(value, dict):
        return {key: made_hostile(item, key) for key, item in value.items()}
    if isinstance(value, list):
        return [made_hostile(item, name) for item in value]
    return value + HOSTILE if isinstance(value, str) and name not in STRUCTURED else value
