mpiwatch_module(probe mpiwatch_model
  PkgConfig::HWLOC PkgConfig::LIBDW PkgConfig::LIBUNWIND)
