import sys

import mpiwatch  # Before mpi4py.
from mpi4py import MPI


@mpiwatch.region("agree")
def should_leave() -> bool:
    bad_node = mpiwatch.verdict().health >= mpiwatch.Health.BAD_NODE
    return bool(MPI.COMM_WORLD.allreduce(bad_node, MPI.LOR))


with mpiwatch.timeout(600):  # Reading may be slow.
    mpiwatch.progress()

with mpiwatch.region("solve"):
    for step in range(10):
        if should_leave():
            break

sys.stdout.write(f"mpiwatch {mpiwatch.version()} reports in {mpiwatch.request_report()}\n")
