# The build tree has the layout of an install, because the library finds the
# program relative to itself.
set(MPIWATCH_BIN_DIR "${PROJECT_BINARY_DIR}/bin")
set(MPIWATCH_LIB_DIR "${PROJECT_BINARY_DIR}/lib")

add_library(mpiwatch_warnings INTERFACE)
target_compile_options(mpiwatch_warnings INTERFACE
  -Wall -Wextra -Wshadow -Wno-missing-field-initializers
  $<$<BOOL:${MPIWATCH_WERROR}>:-Werror>)
target_include_directories(mpiwatch_warnings INTERFACE
  "${PROJECT_SOURCE_DIR}/src" "${PROJECT_SOURCE_DIR}/include")
target_compile_definitions(mpiwatch_warnings INTERFACE
  MPIWATCH_VERSION_TEXT="${PROJECT_VERSION}")

# Options for code that runs outside the application.
add_library(mpiwatch_program_options INTERFACE)
target_link_libraries(mpiwatch_program_options INTERFACE
  mpiwatch_warnings absl::flat_hash_map absl::flat_hash_set absl::statusor
  absl::str_format absl::strings absl::time)
if(MPIWATCH_SANITIZE)
  target_compile_options(mpiwatch_program_options INTERFACE
    -fsanitize=${MPIWATCH_SANITIZE} -fno-sanitize-recover=all)
  target_link_options(mpiwatch_program_options INTERFACE
    -fsanitize=${MPIWATCH_SANITIZE})
endif()

# Options for code that runs inside it: no C++ runtime, and nothing exported by
# accident. It is always optimised, as the exports rely on tail calls.
add_library(mpiwatch_library_options INTERFACE)
target_link_libraries(mpiwatch_library_options INTERFACE mpiwatch_warnings)
target_compile_options(mpiwatch_library_options INTERFACE
  -O2 -fPIC -fvisibility=hidden -fno-exceptions -fno-rtti
  -fno-threadsafe-statics -fasynchronous-unwind-tables -fno-plt
  -U_GLIBCXX_ASSERTIONS)

# mpiwatch_module(NAME DEPENDENCY...): this folder's sources as mpiwatch_NAME.
function(mpiwatch_module name)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  add_library(mpiwatch_${name} STATIC ${sources})
  target_link_libraries(mpiwatch_${name} PUBLIC mpiwatch_program_options ${ARGN})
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
