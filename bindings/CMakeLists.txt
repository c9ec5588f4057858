# Both bindings are installed as source, so neither needs its compiler here.
install(FILES fortran/mpiwatch.f90 DESTINATION include/mpiwatch)
set(mpiwatch_FORTRAN_SOURCE "${CMAKE_CURRENT_SOURCE_DIR}/fortran/mpiwatch.f90" CACHE INTERNAL "")

# Under /usr, this is where Debian's Python looks.
install(DIRECTORY python/mpiwatch DESTINATION lib/python3/dist-packages
        PATTERN __pycache__ EXCLUDE)
