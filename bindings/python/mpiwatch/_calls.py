"""The calls of mpiwatch.h. Without the library they do nothing."""
from __future__ import annotations

import contextlib
import ctypes
import datetime
import enum
import inspect
import os
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, TypeVar

from ._library import explain_absence, library

MAX_TEXT = 4096
PAUSED = -1.0

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _bind(name: str, result: Any, *parameters: Any) -> Callable[..., Any]:
    if library is None:
        return lambda *_: explain_absence()
    return ctypes.PYFUNCTYPE(result, *parameters)((f"mpiwatch_{name}", library))


_region_begin = _bind("region_begin", None, ctypes.c_char_p)
_region_end = _bind("region_end", None)
_progress = _bind("progress", None)
_set_timeout = _bind("set_timeout", ctypes.c_double, ctypes.c_double)
_request_report = _bind("request_report", ctypes.c_size_t, ctypes.c_char_p, ctypes.c_size_t)
_verdict = _bind("verdict", ctypes.c_int, ctypes.c_char_p, ctypes.c_size_t)
_exclude = _bind("exclude", ctypes.c_size_t, ctypes.c_char_p, ctypes.c_size_t)
_version = _bind("version", ctypes.c_char_p)


class _Scope(contextlib.ContextDecorator):
    def __call__(self, function: _Function) -> _Function:
        if any(test(function) for test in (inspect.isgeneratorfunction, inspect.iscoroutinefunction,
                                           inspect.isasyncgenfunction)):
            raise TypeError(f"{function.__name__} returns before its body runs, so use `with` inside it")
        return super().__call__(function)


class region(_Scope):
    """A named phase of the calling thread: `with region("solve"):`, or `@region("solve")` on a function."""

    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError(f"a region needs a name, as in region(\"solve\"), not {type(name).__name__}")
        self._name = name.encode(errors="replace")

    def __enter__(self) -> None:
        _region_begin(self._name)

    def __exit__(self, *_: object) -> None:
        _region_end()


def progress() -> None:
    """Says that this rank is getting on, though it makes no MPI call."""
    _progress()


class _Restored(threading.local):
    """The timeouts to go back to, innermost last."""

    def __init__(self) -> None:
        self.seconds: list[float] = []


_restored = _Restored()


class timeout(_Scope):
    """For how long this rank may stand still within the block or decorated function. A number is seconds."""

    def __init__(self, limit: float | datetime.timedelta) -> None:
        self._seconds = limit.total_seconds() if isinstance(limit, datetime.timedelta) else float(limit)

    def __enter__(self) -> None:
        _restored.seconds.append(_set_timeout(self._seconds))

    def __exit__(self, *_: object) -> None:
        if _restored.seconds:  # A generator may have been resumed on another thread.
            _set_timeout(_restored.seconds.pop())


def paused() -> timeout:
    """No hang detection on this rank within the block or decorated function."""
    return timeout(PAUSED)


def request_report() -> Path | None:
    """Asks for a report, which is written within seconds. Returns its directory, or None if not watched."""
    directory = ctypes.create_string_buffer(MAX_TEXT)
    return Path(os.fsdecode(directory.value)) if _request_report(directory, MAX_TEXT) else None


class Health(enum.IntEnum):
    NO_VERDICT = 0
    HEALTHY = 1
    PROBLEM = 2
    BAD_NODE = 3
    BAD_NODE_HERE = 4


@dataclass(frozen=True)
class Verdict:
    health: Health
    line: str
    exclude: str  # A Slurm host list, or empty.


def verdict() -> Verdict:
    """The job's latest verdict. Nodes learn of it at different moments."""
    line, exclude = ctypes.create_string_buffer(MAX_TEXT), ctypes.create_string_buffer(MAX_TEXT)
    health = Health(_verdict(line, MAX_TEXT) or Health.NO_VERDICT)
    _exclude(exclude, MAX_TEXT)
    return Verdict(health, line.value.decode(errors="replace"), exclude.value.decode(errors="replace"))


def version() -> str | None:
    """The library's version, or None if it is not loaded."""
    text: bytes | None = _version()
    return text.decode() if text else None
