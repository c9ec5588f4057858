find_package(GTest REQUIRED)

# One GoogleTest program for each folder of src/, from tests/FOLDER/*.cc.
# They need no MPI and no root.
add_custom_target(unit_tests)
foreach(module IN ITEMS base settings attach model probe diagnose render gpu usage control exchange
    reporting site watch daemon task cli)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${module}/*.cc)
  add_executable(${module}_test ${sources})
  target_include_directories(${module}_test PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
  target_compile_definitions(${module}_test PRIVATE
    MPIWATCH_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
  # Optimising test bodies doubles their build time and proves nothing.
  target_compile_options(${module}_test PRIVATE -O0)
  mpiwatch_compile_as_one(${module}_test)
  target_link_libraries(${module}_test PRIVATE mpiwatch_${module} GTest::gmock_main)
  add_test(NAME ${module} COMMAND ${module}_test --gtest_brief=1)
  # Set already, the variable is not changed under an earlier test's thread.
  set_tests_properties(${module} PROPERTIES LABELS unit TIMEOUT 180
    ENVIRONMENT HWLOC_PLUGINS_PATH=/nonexistent)
  add_dependencies(unit_tests ${module}_test)
endforeach()

# The stand-in for NVIDIA's library, as a new driver and as an old one.
foreach(name IN ITEMS NVML OLD_NVML)
  string(TOLOWER ${name}_stand_in target)
  add_library(${target} MODULE testbed/nvml.c)
  target_compile_definitions(gpu_test PRIVATE MPIWATCH_${name}_STAND_IN="$<TARGET_FILE:${target}>")
  add_dependencies(gpu_test ${target})
endforeach()
target_compile_definitions(old_nvml_stand_in PRIVATE OLD_DRIVER)

add_subdirectory(simulator)

# The recording code is compiled again here, so that a sanitizer can see into it.
set(source "${PROJECT_SOURCE_DIR}/src")
add_executable(rank_test rank/concurrency_test.cc rank/loaded_code_test.cc rank/tick_test.cc rank/timing_test.cc
  "${source}/rank/loaded_code.cc" "${source}/rank/tick.cc" "${source}/watch/known_programs.cc"
  "${source}/rank/communicators.cc" "${source}/rank/language_bindings.cc" "${source}/rank/recorder.cc"
  "${source}/rank/first_callers.cc" "${source}/watch/slot_reader.cc")
target_include_directories(rank_test PRIVATE "${source}")
target_link_libraries(rank_test PRIVATE mpiwatch_attach mpiwatch_inspect mpiwatch_model mpiwatch_probe GTest::gtest_main)
add_test(NAME rank COMMAND rank_test --gtest_brief=1)
set_tests_properties(rank PROPERTIES LABELS unit TIMEOUT 180)
add_dependencies(unit_tests rank_test)

# The signal handlers and the launcher's part, each in processes of its own. They
# are apart from rank_test because ThreadSanitizer delays signals.
add_executable(fake_launcher rank/fake_launcher.cc "${source}/rank/launcher.cc")
add_executable(rank_process_test rank/launcher_test.cc rank/signals_test.cc "${source}/rank/signals.cc")
foreach(target IN ITEMS fake_launcher rank_process_test)
  target_include_directories(${target} PRIVATE "${source}")
  target_compile_options(${target} PRIVATE -O0)
  target_link_libraries(${target} PRIVATE mpiwatch_attach mpiwatch_inspect)
endforeach()
target_link_libraries(rank_process_test PRIVATE GTest::gtest_main)
target_compile_definitions(rank_process_test PRIVATE
  MPIWATCH_FAKE_LAUNCHER="$<TARGET_FILE:fake_launcher>")
add_dependencies(rank_process_test fake_launcher)
add_test(NAME rank_process COMMAND rank_process_test --gtest_brief=1)
set_tests_properties(rank_process PROPERTIES LABELS unit TIMEOUT 180)
add_dependencies(unit_tests rank_process_test)

# End-to-end tests, one for each tests/FOLDER/test_*.py. Debian's pytest belongs
# to the system's Python, which need not be the first on PATH.
find_program(PYTEST NAMES pytest-3 pytest REQUIRED)
function(mpiwatch_pytest name)
  add_test(NAME ${name} COMMAND "${PYTEST}" -q -rs -p no:cacheprovider ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS end_to_end TIMEOUT 900
    ENVIRONMENT "TEST_PREFIX=${PROJECT_BINARY_DIR};PYTHONDONTWRITEBYTECODE=1")
endfunction()
file(GLOB scripts CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */test_*.py)
foreach(script IN LISTS scripts)
  string(REGEX REPLACE "/test_(.*)\\.py$" "_\\1" name "${script}")
  mpiwatch_pytest(${name} -m "not alone" "${CMAKE_CURRENT_SOURCE_DIR}/${script}")
endforeach()

# These get the machine to themselves: the cases that are marked `alone`, and the
# hangs, whose timeout of one second also covers MPI_Init.
mpiwatch_pytest(alone -m alone "${CMAKE_CURRENT_SOURCE_DIR}")
set_tests_properties(alone e2e_hangs PROPERTIES RUN_SERIAL ON)

# The drills that are quick and do not judge speed. The rest run on request.
function(mpiwatch_drills file mpi)
  if(NOT mpi IN_LIST MPIWATCH_MPIS)
    return()
  endif()
  add_test(NAME ${file}_${mpi} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/testbed/run-if-possible"
    ${file} --prefix "${PROJECT_BINARY_DIR}" --mpi ${mpi} ${ARGN})
  set_tests_properties(${file}_${mpi} PROPERTIES
    LABELS drills RUN_SERIAL ON SKIP_RETURN_CODE 77 TIMEOUT 900)
endfunction()
mpiwatch_drills(drills openmpi ordinary-user-with-a-moved-install cancelled-by-slurm lammps-frozen-node
  first-node-frozen rank-stopped file-system-hung locked-before-init locked-inside-mpi-io
  everything-killed rank-killed reduced-over-mpi report-directory-full report-directory-read-only)
mpiwatch_drills(drills mpich frozen-node everybody-sends wrong-tag segmentation-fault)
mpiwatch_drills(site-drills openmpi cancelled-mpirun other-preloads-are-kept colleague-cannot-end-the-job
  last-exec-of-a-node-is-killed)
mpiwatch_drills(site-drills mpich cancelled-srun-of-a-wrapper hang-beside-fabric-traffic
  batch-script-hangs-on-a-file one-plain-task-takes-all-down)
mpiwatch_drills(cause-drills openmpi mpirun-inside-a-step library-missing-on-one-node)
mpiwatch_drills(cause-drills mpich counts-of-a-collective-differ)
mpiwatch_drills(operate-drills mpich frozen-node-moves-the-job deadlock-is-not-requeued)
mpiwatch_drills(gpu-drills openmpi gpu-falls-off-the-bus)
mpiwatch_drills(gpu-drills mpich hung-driver-harms-nothing)

if(MPIWATCH_SANITIZE MATCHES fuzzer)
  add_subdirectory(fuzz)
endif()
