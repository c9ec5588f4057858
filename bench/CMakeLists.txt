add_subdirectory(scale)
add_subdirectory(calls)
