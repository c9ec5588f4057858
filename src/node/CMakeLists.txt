mpiwatch_module(node
  mpiwatch_slot mpiwatch_probe mpiwatch_diagnose mpiwatch_render Threads::Threads)
