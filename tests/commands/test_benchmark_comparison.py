"""The command that compares two benchmark results, on made-up ones."""
import json
import subprocess
import sys
from pathlib import Path

import pytest

MEASURE = Path(__file__).resolve().parents[2] / "bench/calls/measure.py"


@pytest.mark.parametrize("added, status", [([10, 11, 12], 0), ([11, 30, 30], 0), ([20, 21, 22], 1)])
def test_only_a_slowdown_beyond_the_noise_fails(tmp_path, added, status):
    for name, runs in ("old", [10, 11, 12]), ("new", added):
        (tmp_path / name).write_text(json.dumps({"barrier": [[5, ns] for ns in runs]}))
    done = subprocess.run([sys.executable, MEASURE, "compare", tmp_path / "old", tmp_path / "new"],
                          capture_output=True, text=True)
    assert (done.returncode, "REGRESSION" in done.stdout) == (status, bool(status))
