file(GLOB sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "(/main|_test)\\.cc$")
add_library(mpiwatch_simulator STATIC ${sources})
target_include_directories(mpiwatch_simulator PUBLIC "${PROJECT_SOURCE_DIR}/tests")
target_link_libraries(mpiwatch_simulator PUBLIC mpiwatch_helper)
mpiwatch_compile_as_one(mpiwatch_simulator)

add_executable(simulate main.cc)
target_link_libraries(simulate PRIVATE mpiwatch_simulator)
set_target_properties(simulate PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
add_dependencies(unit_tests simulate)

# 10,000 seeds, in two halves for two cores. Under a sanitizer, a few will do.
set(seeds 5000)
if(MPIWATCH_SANITIZE)
  set(seeds 50)
endif()
foreach(first IN ITEMS 1 5001)
  add_test(NAME simulator_from_${first} COMMAND simulate ${first} ${seeds})
  set_tests_properties(simulator_from_${first} PROPERTIES LABELS unit TIMEOUT 600)
endforeach()

# The seeds of large and of long jobs take longer.
math(EXPR fewer_seeds "${seeds} / 5")
foreach(first IN ITEMS 1000000 2000000)
  add_test(NAME simulator_from_${first} COMMAND simulate ${first} ${fewer_seeds})
  set_tests_properties(simulator_from_${first} PROPERTIES LABELS unit TIMEOUT 600)
endforeach()

add_executable(large_jobs_test large_jobs_test.cc)
target_link_libraries(large_jobs_test PRIVATE mpiwatch_simulator GTest::gmock_main)
add_test(NAME simulator_large_jobs COMMAND large_jobs_test --gtest_brief=1)

# Rare races beyond those seeds: a killed node taken for a silent one, an amended
# verdict printed again, a crash that only the monitor can print, a node that dies
# before its first record, a request to a suspended job, most nodes falling
# silent in a hang, a node's only task getting SIGKILL, a full disk during one
# node's own trouble with it, a cancelled standstill that loses a last record, a
# task that ends on a full or hung disk, a dead task in a job that is then
# suspended, and a request before a node's first look.
foreach(seed IN ITEMS 16531 19951 22628 44994 42977 10393 28348 40386 42912 50922 54274
                      2004173 2005606 2006588 2010813 2012176 2012608 2013203 2013946)
  add_test(NAME simulator_seed_${seed} COMMAND simulate ${seed} 1)
endforeach()
