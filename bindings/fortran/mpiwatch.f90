! The Fortran 2003 face of mpiwatch.h, which says what each call does. Compile it
! with your program, as a module file serves only the compiler that made it.
module mpiwatch
  use, intrinsic :: iso_c_binding, only: c_char, c_double, c_f_pointer, c_int, c_null_char, c_ptr, c_size_t
  implicit none
  private

  public :: mpiwatch_region_begin, mpiwatch_region_end, mpiwatch_progress, mpiwatch_set_timeout
  public :: mpiwatch_request_report, mpiwatch_verdict, mpiwatch_exclude, mpiwatch_version

  real(c_double), parameter, public :: MPIWATCH_JOB_TIMEOUT = 0, MPIWATCH_PAUSED = -1
  integer, parameter, public :: MPIWATCH_NO_VERDICT = 0, MPIWATCH_HEALTHY = 1, MPIWATCH_PROBLEM = 2, &
                                MPIWATCH_BAD_NODE = 3, MPIWATCH_BAD_NODE_HERE = 4
  integer, parameter, public :: MPIWATCH_MAX_TEXT = 4096
  integer(c_size_t), parameter :: text_size = MPIWATCH_MAX_TEXT
  integer, parameter :: longest_name = 79

  interface
    subroutine mpiwatch_region_end() bind(c, name="mpiwatch_region_end")
    end subroutine

    subroutine mpiwatch_progress() bind(c, name="mpiwatch_progress")
    end subroutine

    subroutine c_region_begin(name) bind(c, name="mpiwatch_region_begin")
      import :: c_char
      character(kind=c_char), intent(in) :: name(*)
    end subroutine

    real(c_double) function c_set_timeout(seconds) bind(c, name="mpiwatch_set_timeout")
      import :: c_double
      real(c_double), value :: seconds
    end function

    integer(c_size_t) function c_request_report(text, size) bind(c, name="mpiwatch_request_report")
      import :: c_char, c_size_t
      character(kind=c_char), intent(out) :: text(*)
      integer(c_size_t), value :: size
    end function

    integer(c_int) function c_verdict(text, size) bind(c, name="mpiwatch_verdict")
      import :: c_char, c_int, c_size_t
      character(kind=c_char), intent(out) :: text(*)
      integer(c_size_t), value :: size
    end function

    integer(c_size_t) function c_exclude(text, size) bind(c, name="mpiwatch_exclude")
      import :: c_char, c_size_t
      character(kind=c_char), intent(out) :: text(*)
      integer(c_size_t), value :: size
    end function

    type(c_ptr) function c_version() bind(c, name="mpiwatch_version")
      import :: c_ptr
    end function

    integer(c_size_t) function c_length(text) bind(c, name="strlen")
      import :: c_ptr, c_size_t
      type(c_ptr), value :: text
    end function
  end interface

! All are recursive, which keeps their variables on the calling thread's stack.
contains

  ! Trailing blanks are no part of the name.
  recursive subroutine mpiwatch_region_begin(name)
    character(len=*), intent(in) :: name
    character(kind=c_char, len=longest_name + 1) :: terminated
    integer :: length
    length = min(len_trim(name), longest_name)
    terminated(:length) = name(:length)
    terminated(length + 1:length + 1) = c_null_char
    call c_region_begin(terminated)
  end subroutine

  recursive subroutine mpiwatch_set_timeout(seconds, before)
    real(c_double), intent(in) :: seconds
    real(c_double), intent(out), optional :: before
    real(c_double) :: previous
    previous = c_set_timeout(seconds)
    if (present(before)) before = previous
  end subroutine

  ! The directory is blank if this rank is not watched.
  recursive subroutine mpiwatch_request_report(directory)
    character(len=*), intent(out), optional :: directory
    character(kind=c_char, len=text_size) :: text
    integer(c_size_t) :: length
    length = c_request_report(text, text_size)
    if (present(directory)) directory = text(:length)
  end subroutine

  recursive function mpiwatch_verdict(line) result(health)
    character(len=*), intent(out), optional :: line
    integer :: health
    character(kind=c_char, len=text_size) :: text
    health = c_verdict(text, text_size)
    if (present(line)) line = text(:index(text, c_null_char) - 1)
  end function

  recursive function mpiwatch_exclude() result(hosts)
    character(len=:), allocatable :: hosts
    character(kind=c_char, len=text_size) :: text
    integer(c_size_t) :: length
    length = c_exclude(text, text_size)
    hosts = text(:length)
  end function

  recursive function mpiwatch_version() result(version)
    character(len=:), allocatable :: version
    character(kind=c_char), pointer :: letters(:)
    call c_f_pointer(c_version(), letters, [c_length(c_version())])
    version = transfer(letters, repeat(" ", size(letters)))
  end function

end module
