"""Reads report.json. This needs neither the library nor MPI."""
from __future__ import annotations

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

SCHEMA = 1


@dataclass(frozen=True)
class Finding:
    kind: str
    severity: str  # "critical", "warning" or "note"
    nodes: list[str]
    ranks: list[int]
    onset_s: float
    summary: str
    evidence: list[str]
    advice: str


@dataclass(frozen=True)
class CallTotal:
    count: int
    seconds: float


@dataclass(frozen=True)
class Report:
    outcome: str  # "running", "completed", "hung", "terminated" or "crashed"
    verdict: str
    exclude: str
    ranks: int
    watched_ranks: int
    calls: dict[str, CallTotal]
    findings: list[Finding]  # The first is the verdict.
    data: dict[str, Any] = field(repr=False)  # All of report.json.


def read_report(path: str | os.PathLike[str]) -> Report:
    """Reads a job's directory or its report.json. Raises OSError, or ValueError if it is no report."""
    file = Path(path) / "report.json" if Path(path).is_dir() else Path(path)
    try:
        data = json.loads(file.read_bytes())
        if data["schema"] != SCHEMA:
            raise ValueError(f"its schema is {data['schema']!r}, and this package reads {SCHEMA}")
        return Report(
            data["outcome"], data["verdict"], data["exclude"], data["job"]["ranks"], data["job"]["watched_ranks"],
            {name: CallTotal(call["count"], call["seconds"]) for name, call in data["calls"].items()},
            [Finding(**{name: finding[name] for name in Finding.__annotations__}) for finding in data["findings"]],
            data)
    except KeyError as error:
        raise ValueError(f"{file} is no mpiwatch report: it has no {error}") from None
    except (AttributeError, RecursionError, TypeError, ValueError) as error:
        raise ValueError(f"{file} is no mpiwatch report: {error}") from None
