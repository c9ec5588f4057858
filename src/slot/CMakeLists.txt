mpiwatch_generate(ids call_ids.inc)
add_custom_target(mpiwatch_call_ids DEPENDS "${MPIWATCH_GENERATED_DIR}/call_ids.inc")

# The same sources twice: sanitizers may go into the program, never the library.
mpiwatch_module(slot)
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(mpiwatch_slot_objects OBJECT ${sources})
target_link_libraries(mpiwatch_slot_objects PUBLIC mpiwatch_library_options)
foreach(target IN ITEMS mpiwatch_slot mpiwatch_slot_objects)
  add_dependencies(${target} mpiwatch_call_ids)
  target_include_directories(${target} PUBLIC "${MPIWATCH_GENERATED_DIR}")
endforeach()
