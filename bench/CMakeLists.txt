add_subdirectory(api)
add_subdirectory(scale)
add_subdirectory(calls)
