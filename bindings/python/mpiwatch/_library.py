"""Finds and loads libmpiwatch.so, which must come before MPI."""
from __future__ import annotations

import ctypes
import os
import shutil
import sys
from pathlib import Path
from typing import Iterator

NAME = "libmpiwatch.so"
RANK_VARIABLES = ("OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID")


def _candidates() -> Iterator[str]:
    # The installed package is in PREFIX/lib/python3/dist-packages; a virtual environment has that depth too.
    paths = [parent / NAME for parent in list(Path(__file__).resolve().parents)[3:4]]
    program = shutil.which("mpiwatch")
    if program:
        paths.append(Path(program).resolve().parent.parent / "lib" / NAME)
    yield from (str(path) for path in paths if path.exists())
    yield NAME


def _load() -> tuple[ctypes.PyDLL | None, str]:
    """The library, or why there is none. Its calls are too short to give up the GIL for."""
    process = ctypes.PyDLL(None)
    if hasattr(process, "mpiwatch_version"):
        return process, ""
    if "mpi4py.MPI" in sys.modules:
        return None, "mpi4py.MPI was imported first. Import mpiwatch before it, or run: python -m mpiwatch SCRIPT"
    try:
        return ctypes.PyDLL(next(_candidates()), os.RTLD_GLOBAL), ""
    except OSError as error:
        return None, f"{error}. Put the mpiwatch program on PATH, or the library in LD_PRELOAD"


library, _absence = _load()


def explain_absence() -> None:
    """Says why nothing is watched, if that is so: once, and on the first rank only."""
    global _absence
    if not _absence:
        return
    rank = next((os.environ[name] for name in RANK_VARIABLES if name in os.environ), "0")
    if rank == "0" and os.environ.get("MPIWATCH_DISABLE", "").lower() not in ("1", "on", "true", "yes"):
        print(f"mpiwatch: not watching: {_absence}", file=sys.stderr)
    _absence = ""


# Who only reads reports needs no library, so its absence is explained at the first call.
if "mpi4py.MPI" in sys.modules:
    explain_absence()
