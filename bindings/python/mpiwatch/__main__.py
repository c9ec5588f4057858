"""Runs a Python program under mpiwatch: mpirun python -m mpiwatch script.py"""
from __future__ import annotations

import os
import runpy
import sys

from ._library import explain_absence

USAGE = "usage: python -m mpiwatch (SCRIPT | -m MODULE) [ARGUMENT...]"


def main(words: list[str]) -> int:
    if words[:1] in (["-h"], ["--help"]):
        print(USAGE)
        return 0
    as_module = words[:1] == ["-m"]
    words = words[as_module:]
    if not words or words[0].startswith("-"):
        print(USAGE, file=sys.stderr)
        return 2
    if not as_module and not os.path.exists(words[0]):
        print(f"mpiwatch: there is no script {words[0]!r}", file=sys.stderr)
        return 2

    explain_absence()
    sys.argv = words
    if as_module:
        runpy.run_module(words[0], run_name="__main__", alter_sys=True)
        return 0
    # As `python SCRIPT` does, unless Python was told to add no such folder.
    if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
        sys.path[0] = os.path.dirname(os.path.realpath(words[0]))
    runpy.run_path(words[0], run_name="__main__")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
