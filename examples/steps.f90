program steps
  use mpi_f08
  use mpiwatch
  implicit none
  double precision :: before
  integer :: step, health
  character(len=MPIWATCH_MAX_TEXT) :: directory

  call MPI_Init()

  call mpiwatch_set_timeout(600d0, before)  ! Reading may be slow.
  call mpiwatch_progress()
  call mpiwatch_set_timeout(before)

  call mpiwatch_region_begin("solve")
  do step = 1, 10
    call mpiwatch_region_begin("agree   ")  ! Trailing blanks do not count.
    health = mpiwatch_verdict()
    call MPI_Allreduce(MPI_IN_PLACE, health, 1, MPI_INTEGER, MPI_MAX, MPI_COMM_WORLD)
    call mpiwatch_region_end()
    if (health >= MPIWATCH_BAD_NODE) exit
  end do
  call mpiwatch_region_end()

  call mpiwatch_request_report(directory)
  print "(4a)", "mpiwatch ", mpiwatch_version(), " reports in ", trim(directory)
  call MPI_Finalize()
end program
