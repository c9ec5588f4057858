# The build tree has the layout of an install, because the library finds the
# program relative to itself.
set(MPIWATCH_BIN_DIR "${PROJECT_BINARY_DIR}/bin")
set(MPIWATCH_LIB_DIR "${PROJECT_BINARY_DIR}/lib")

add_library(mpiwatch_warnings INTERFACE)
target_compile_options(mpiwatch_warnings INTERFACE
  -Wall -Wextra -Wshadow -Wno-missing-field-initializers
  $<$<BOOL:${MPIWATCH_WERROR}>:-Werror>)
target_include_directories(mpiwatch_warnings INTERFACE "${PROJECT_SOURCE_DIR}/include")
target_compile_definitions(mpiwatch_warnings INTERFACE
  MPIWATCH_VERSION_TEXT="${PROJECT_VERSION}")

# Options for code that runs outside the application.
add_library(mpiwatch_program_options INTERFACE)
target_link_libraries(mpiwatch_program_options INTERFACE
  mpiwatch_warnings absl::flat_hash_map absl::flat_hash_set absl::inlined_vector
  absl::statusor absl::str_format absl::strings absl::time)
if(MPIWATCH_SANITIZE)
  target_compile_options(mpiwatch_program_options INTERFACE
    -fsanitize=${MPIWATCH_SANITIZE} -fno-sanitize-recover=all)
  target_link_options(mpiwatch_program_options INTERFACE
    -fsanitize=${MPIWATCH_SANITIZE})
endif()

# Options for code that runs inside it: no C++ runtime, and nothing exported by
# accident. It is always optimised, as the exports rely on tail calls. Aligned
# functions keep an edit elsewhere from changing a message's cost by a third.
# Without a PLT nothing is bound lazily, which could overflow the program's own
# small stack for signal handlers.
add_library(mpiwatch_library_options INTERFACE)
target_link_libraries(mpiwatch_library_options INTERFACE mpiwatch_warnings)
target_compile_options(mpiwatch_library_options INTERFACE
  -O2 -fPIC -fvisibility=hidden -fno-exceptions -fno-rtti
  -fno-threadsafe-statics -fasynchronous-unwind-tables -fno-plt
  -U_GLIBCXX_ASSERTIONS -falign-functions=64 -fdata-sections)

# mpiwatch_share_headers(TARGET): lets TARGET, and whatever links it, include
# this folder's headers as "FOLDER/name.h". src/ itself is on no include path, so
# an include against the direction of the dependencies does not compile.
function(mpiwatch_share_headers target)
  cmake_path(RELATIVE_PATH CMAKE_CURRENT_SOURCE_DIR BASE_DIRECTORY "${PROJECT_SOURCE_DIR}/src"
    OUTPUT_VARIABLE folder)
  string(REPLACE "/" "_" name "${folder}")
  set(root "${PROJECT_BINARY_DIR}/headers/${name}/src")
  cmake_path(GET folder PARENT_PATH parent)
  file(MAKE_DIRECTORY "${root}/${parent}")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}" "${root}/${folder}" SYMBOLIC)
  target_include_directories(${target} PUBLIC "${root}")
endfunction()

# mpiwatch_compile_as_one(TARGET): most of the compiler's time goes to headers, so
# a folder's files are read together. Their private names must therefore differ.
function(mpiwatch_compile_as_one target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

# mpiwatch_module(NAME DEPENDENCY...): this folder's sources as mpiwatch_NAME.
function(mpiwatch_module name)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  add_library(mpiwatch_${name} STATIC ${sources})
  target_link_libraries(mpiwatch_${name} PUBLIC mpiwatch_program_options ${ARGN})
  mpiwatch_share_headers(mpiwatch_${name})
  mpiwatch_compile_as_one(mpiwatch_${name})
endfunction()

# mpiwatch_libc_module(NAME [SOURCES FILE...] [USES NAME...]): a module that the
# library needs too. It is built again as mpiwatch_NAME_inside, because
# sanitizers may go into the program but never into the library.
function(mpiwatch_libc_module name)
  cmake_parse_arguments(PARSE_ARGV 1 inside "" "" "SOURCES;USES")
  list(TRANSFORM inside_USES PREPEND mpiwatch_)
  mpiwatch_module(${name} ${inside_USES})
  if(NOT inside_SOURCES)
    get_target_property(inside_SOURCES mpiwatch_${name} SOURCES)
  endif()
  list(TRANSFORM inside_USES APPEND _inside)
  add_library(mpiwatch_${name}_inside STATIC ${inside_SOURCES})
  target_link_libraries(mpiwatch_${name}_inside PUBLIC mpiwatch_library_options ${inside_USES})
  mpiwatch_share_headers(mpiwatch_${name}_inside)
endfunction()

# mpiwatch_generate(WHAT FILE): a file made from the table of calls.
find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
set(MPIWATCH_GENERATED_DIR "${PROJECT_BINARY_DIR}/generated")
file(MAKE_DIRECTORY "${MPIWATCH_GENERATED_DIR}")
function(mpiwatch_generate what file)
  set(folder "${PROJECT_SOURCE_DIR}/pmpi")
  add_custom_command(OUTPUT "${MPIWATCH_GENERATED_DIR}/${file}"
    COMMAND Python3::Interpreter "${folder}/generate.py" ${what} "${MPIWATCH_GENERATED_DIR}/${file}"
    DEPENDS "${folder}/generate.py" "${folder}/calls.txt" VERBATIM)
endfunction()
