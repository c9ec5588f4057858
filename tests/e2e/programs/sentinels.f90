! Fortran's MPI_BOTTOM and its kin are variables, not the C constants.
program sentinels
  use mpi
  implicit none
  integer :: rank, error, absolute, requests(2)
  integer, volatile :: received
  integer(kind=MPI_ADDRESS_KIND) :: address(1)

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Get_address(received, address(1), error)
  call MPI_Type_create_hindexed(1, [1], address, MPI_INTEGER, absolute, error)
  call MPI_Type_commit(absolute, error)
  call MPI_Irecv(MPI_BOTTOM, 1, absolute, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, requests(1), error)
  call MPI_Isend(rank, 1, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, requests(2), error)
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
  if (received /= 1 - rank) error stop 1
  call MPI_Sendrecv_replace(received, 1, MPI_INTEGER, 1 - rank, 1, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &
                            MPI_STATUS_IGNORE, error)
  call MPI_Allreduce(MPI_IN_PLACE, received, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  if (received /= 1) error stop 2
  if (rank == 0) print '(a)', 'ok'
  call MPI_Type_free(absolute, error)
  call MPI_Finalize(error)
end program
