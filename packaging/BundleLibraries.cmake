# Run by CPack on the staged files. For the tarball, it adds every library that
# the program needs, but for glibc, with the licence of each where dpkg has it.
cmake_minimum_required(VERSION 3.25)
if(NOT CPACK_GENERATOR STREQUAL "TGZ")
  return()
endif()

set(prefix "${CPACK_TEMPORARY_DIRECTORY}")
set(CMAKE_GET_RUNTIME_DEPENDENCIES_PLATFORM linux+elf)
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "${prefix}/bin/mpiwatch"
  RESOLVED_DEPENDENCIES_VAR libraries
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread)\\.so")

file(MAKE_DIRECTORY "${prefix}/lib/mpiwatch" "${prefix}/share/doc/mpiwatch/licences")
foreach(library IN LISTS libraries)
  cmake_path(GET library FILENAME name)
  file(REAL_PATH "${library}" real)
  file(COPY_FILE "${real}" "${prefix}/lib/mpiwatch/${name}")

  cmake_path(GET real FILENAME real_name)
  execute_process(COMMAND dpkg-query --search "*-linux-gnu/${real_name}"
    OUTPUT_VARIABLE owner ERROR_QUIET)
  string(REGEX MATCH "^[^:]+" package "${owner}")
  if(package AND EXISTS "/usr/share/doc/${package}/copyright")
    file(COPY_FILE "/usr/share/doc/${package}/copyright"
                   "${prefix}/share/doc/mpiwatch/licences/${package}")
  else()
    message(WARNING "The tarball holds ${name} without its licence.")
  endif()
endforeach()
