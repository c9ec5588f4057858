"""Names the slow or frozen node of an MPI job.

Import this package before mpi4py.MPI, and the program is watched.
"""
from ._calls import Health, Verdict, paused, progress, region, request_report, timeout, verdict, version
from ._report import CallTotal, Finding, Report, read_report

__all__ = ["CallTotal", "Finding", "Health", "Report", "Verdict", "paused", "progress", "read_report", "region",
           "request_report", "timeout", "verdict", "version"]
