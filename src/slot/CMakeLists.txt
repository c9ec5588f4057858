mpiwatch_module(slot)
