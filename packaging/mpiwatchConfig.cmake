include("${CMAKE_CURRENT_LIST_DIR}/mpiwatchTargets.cmake")

# Compile it with your program: a .mod file serves only one compiler.
get_filename_component(mpiwatch_FORTRAN_SOURCE
  "${CMAKE_CURRENT_LIST_DIR}/../../../include/mpiwatch/mpiwatch.f90" ABSOLUTE)
