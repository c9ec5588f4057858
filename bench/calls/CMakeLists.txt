find_package(benchmark REQUIRED)

foreach(mpi IN LISTS MPIWATCH_MPIS)
  execute_process(COMMAND "${MPIWATCH_${mpi}_COMPILER}" -show OUTPUT_VARIABLE shown)
  separate_arguments(libraries UNIX_COMMAND "${shown}")
  list(FILTER libraries INCLUDE REGEX "^-(l|L|Wl,-rpath)")
  add_executable(calls_${mpi} calls.cc)
  target_include_directories(calls_${mpi} SYSTEM PRIVATE ${MPIWATCH_${mpi}_INCLUDES})
  target_link_libraries(calls_${mpi} PRIVATE
    mpiwatch_warnings benchmark::benchmark ${libraries} ${CMAKE_DL_LIBS})
endforeach()

# Only to see that they work: no figure is judged.
add_test(NAME benchmark_calls COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/measure.py"
  run "${PROJECT_BINARY_DIR}" --brief)
set_tests_properties(benchmark_calls PROPERTIES LABELS benchmark RUN_SERIAL ON)
