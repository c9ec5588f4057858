! The tests choose the binding with the preprocessor.
module solver
contains
  subroutine add_up(total)
#if BINDING == 1
    include 'mpif.h'
#elif BINDING == 2
    use mpi
#else
    use mpi_f08
#endif
    integer :: total, error
    call MPI_Init(error)
    do i = 1, 10
      call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_MAX, MPI_COMM_WORLD, error)
      call MPI_Barrier(MPI_COMM_WORLD, error)
      call MPI_Barrier(MPI_COMM_WORLD, error)
    end do
    call MPI_Finalize(error)
  end subroutine
end module

program sums
  use solver
  integer :: total = 1
  call add_up(total)
end program
