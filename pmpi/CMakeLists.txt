include(FindEachMpi)
include(OldGlibc)

mpiwatch_generate(wrappers wrappers.inc)
file(GLOB sources CONFIGURE_DEPENDS *.cc hooks/*.cc nccl/*.cc)
list(FILTER sources EXCLUDE REGEX "/abi_(openmpi|mpich)\\.cc$")
foreach(mpi IN LISTS MPIWATCH_MPIS)
  list(APPEND sources abi_${mpi}.cc)
  list(TRANSFORM MPIWATCH_${mpi}_INCLUDES PREPEND -isystem OUTPUT_VARIABLE flags)
  set_source_files_properties(abi_${mpi}.cc PROPERTIES COMPILE_OPTIONS "${flags}")
endforeach()

add_library(mpiwatch SHARED ${sources} "${MPIWATCH_GENERATED_DIR}/wrappers.inc")
target_include_directories(mpiwatch PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(mpiwatch PRIVATE mpiwatch_rank_objects)
mpiwatch_need_only_old_glibc(mpiwatch)
# The exit handler and the watcher must outlive any dlclose.
target_link_options(mpiwatch PRIVATE -Wl,--as-needed,-z,defs,-z,nodelete
  "-Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
# Every process of a job loads the library, and pays for each mapping and each
# page that it touches. Sorting puts the small variables into one page.
target_link_options(mpiwatch PRIVATE -Wl,-z,noseparate-code,--sort-section=alignment)
# Linking as C keeps the C++ runtime out.
set(CMAKE_CXX_IMPLICIT_LINK_LIBRARIES "")
set_target_properties(mpiwatch PROPERTIES
  LINKER_LANGUAGE C
  LIBRARY_OUTPUT_DIRECTORY "${MPIWATCH_LIB_DIR}"
  LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
