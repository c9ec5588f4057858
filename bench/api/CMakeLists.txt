find_package(benchmark REQUIRED)
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)

add_executable(api_bench api_bench.cc)
target_link_libraries(api_bench PRIVATE
  mpiwatch::mpiwatch MPI::MPI_CXX benchmark::benchmark mpiwatch_warnings)
add_dependencies(api_bench mpiwatch_program)

# Only to see that it works: no figure is judged.
add_test(NAME benchmark_api COMMAND api_bench --benchmark_min_time=0.001)
set_tests_properties(benchmark_api PROPERTIES LABELS benchmark TIMEOUT 120)
