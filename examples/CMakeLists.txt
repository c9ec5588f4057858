# Builds against an installed mpiwatch: cmake -S examples -B out -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.13)
project(mpiwatch_examples LANGUAGES C CXX Fortran)

find_package(MPI REQUIRED)
find_package(mpiwatch REQUIRED)

add_executable(steps_c steps.c)
target_link_libraries(steps_c PRIVATE MPI::MPI_C mpiwatch::mpiwatch)

add_executable(steps_cxx steps.cc)
target_link_libraries(steps_cxx PRIVATE MPI::MPI_CXX mpiwatch::mpiwatch)

add_executable(steps_fortran steps.f90 "${mpiwatch_FORTRAN_SOURCE}")
target_link_libraries(steps_fortran PRIVATE MPI::MPI_Fortran mpiwatch::mpiwatch)
