# Built by tests/fuzz/run, which configures with clang and the sanitizers.
add_custom_target(fuzzers)
foreach(name IN ITEMS record report lists proc_text slot)
  add_executable(fuzz_${name} ${name}.cc)
  target_link_libraries(fuzz_${name} PRIVATE
    mpiwatch_diagnose mpiwatch_probe mpiwatch_render)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${name})
endforeach()
set(node "${PROJECT_SOURCE_DIR}/src/node")
target_sources(fuzz_proc_text PRIVATE "${node}/python_frames.cc")
target_sources(fuzz_slot PRIVATE
  "${node}/python_frames.cc" "${node}/regions.cc" "${node}/slot_reader.cc")
target_link_libraries(fuzz_slot PRIVATE mpiwatch_slot)
