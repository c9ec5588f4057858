// Each test runs a rank in a forked child and plays its helper. The slot
// outlives the child, so no test has to look at the right moment.

#include "rank/signals.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <thread>

#include "absl/strings/str_format.h"
#include "attach/death_notice.h"
#include "gtest/gtest.h"
#include "inspect/threads.h"

namespace mpiwatch::rank {
namespace {

using slot::EndKind;
using testing::ExitedWithCode;
using testing::KilledBySignal;

// What docs/settings.md promises.
constexpr int64_t kLongestHoldNs = 200 * base::kMillisecondNs;
// Only a test that fails waits this long.
constexpr int kPatienceSeconds = 30;

volatile sig_atomic_t handler_calls;
void* locked_page;

void TouchLockedPage() { *static_cast<volatile char*>(locked_page) = 1; }

void CountCall(int) { handler_calls = handler_calls + 1; }

void UnlockPage(int, siginfo_t* info, void*) {
  mprotect(info->si_addr, 1, PROT_READ | PROT_WRITE);
}

void SetHandler(int number, void (*handler)(int, siginfo_t*, void*),
                int flags = 0) {
  struct sigaction action = {};
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO | flags;
  sigaction(number, &action, nullptr);
}

// Installs a handler that calls the one before it, with the number alone.
void ChainFromALaterHandler(int number) {
  static struct sigaction ours;
  sigaction(number, nullptr, &ours);
  signal(number, [](int got) { ours.sa_sigaction(got, nullptr, nullptr); });
}

int Recurse(int depth) {
  volatile char frame[1024] = {};
  return depth == INT_MAX ? 0 : Recurse(depth + 1) + frame[0];
}

class SignalsTest : public testing::Test {
 protected:
  void SetUp() override {
    // A rank starts no helper if somebody holds the directory's lock.
    const std::string id = absl::StrFormat("signals-test-%d", getpid());
    struct stat pids = {};
    stat("/proc/self/ns/pid", &pids);
    const std::string directory =
        absl::StrFormat("%s/mpiwatch-%u-%s-%x", attach::kSharedMemory,
                        geteuid(), id, static_cast<unsigned>(pids.st_ino));
    ASSERT_EQ(mkdir(directory.c_str(), 0700), 0);
    const int lock = open(directory.c_str(), O_RDONLY);
    flock(lock, LOCK_EX);
    setenv(attach::kLaunchIdVariable, id.c_str(), 1);
    const bool attached = attachment_.Attach({true, 0, 1, 0}, "/bin/true");
    close(lock);
    std::filesystem::remove_all(directory);
    ASSERT_TRUE(attached);
    ASSERT_EQ(attachment_.node_directory(), directory);

    mailbox().helper = getpid();
    sigemptyset(&wake_);
    sigaddset(&wake_, SIGURG);
    sigprocmask(SIG_BLOCK, &wake_, nullptr);
    locked_page =
        mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  }

  void TearDown() override {
    if (attachment_.rank() == nullptr) return;
    if (child_ > 0) Wait(0);
    sigprocmask(SIG_UNBLOCK, &wake_, nullptr);
    munmap(locked_page, 1);
    munmap(attachment_.rank(), sizeof(slot::Rank));
  }

  // Forks a rank, which exits with what `program` returns.
  template <typename Program>
  void Start(Program program) {
    child_ = fork();
    ASSERT_GE(child_, 0);
    if (child_ > 0) return;
    // Undo what a sanitizer, or the shell that started the tests, has set.
    for (int number = 1; number < NSIG; ++number) signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    const stack_t no_stack = {nullptr, SS_DISABLE, 0};
    sigaltstack(&no_stack, nullptr);
    unsetenv("MPIWATCH_SIGNAL");
    const rlimit no_core = {0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    attachment_.rank()->pid = attachment_.rank()->inner_pid = getpid();
    _exit(program());
  }

  // What MPI_Init does to a rank's signals.
  void Init() {
    NoteHandlersBeforeInit();
    InstallHandlers(attachment_);
  }

  // The rank's status. One that is still there after `seconds` gets SIGKILL.
  int Wait(int seconds = kPatienceSeconds) {
    const int64_t deadline = base::NowNs() + seconds * base::kSecondNs;
    int status = 0;
    while (waitpid(child_, &status, WNOHANG) == 0) {
      if (base::NowNs() > deadline) kill(child_, SIGKILL);
      usleep(1000);
    }
    child_ = 0;
    return status;
  }

  template <typename Program>
  int StatusOf(Program program) {
    Start(program);
    return Wait();
  }

  bool HelperIsWoken() {
    const timespec patience = {kPatienceSeconds, 0};
    return sigtimedwait(&wake_, nullptr, &patience) == SIGURG;
  }

  slot::Mailbox& mailbox() { return attachment_.rank()->mailbox; }
  const slot::Ending& ending() { return attachment_.rank()->ending; }
  EndKind noted() { return ending().kind; }
  uint32_t holds() { return mailbox().holds_begun; }

  attach::Attachment attachment_ = {};
  pid_t child_ = 0;
  sigset_t wake_ = {};
};

TEST(CopyStack, BeginsAtTheLastMappedPageOfAStackThatOverflowed) {
  constexpr size_t kPage = 4096;
  auto* guard = static_cast<std::byte*>(
      mmap(nullptr, 4 * kPage, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(guard, 2 * kPage, PROT_NONE);
  const auto first_mapped = reinterpret_cast<uintptr_t>(guard + 2 * kPage);
  for (const uintptr_t sp : {first_mapped, first_mapped + 64, first_mapped - 64,
                             first_mapped - kPage}) {
    std::byte bytes[256];
    const slot::StackCopy copy =
        inspect::CopyStack(getpid(), {.sp = sp}, bytes, sizeof bytes);
    EXPECT_EQ(copy.address, first_mapped);
    EXPECT_EQ(copy.bytes, sizeof bytes);
  }
  munmap(guard, 4 * kPage);
}

TEST_F(SignalsTest, TheKernelMarksTheSlotAtASigkill) {
  Start([&] {
    attach::HaveKernelAnnounceEnd(mailbox().watcher_lives);
    attachment_.WakeHelper();
    for (;;) pause();
    return 0;
  });
  ASSERT_TRUE(HelperIsWoken());
  EXPECT_EQ(mailbox().watcher_lives & FUTEX_OWNER_DIED, 0);
  kill(child_, SIGKILL);
  Wait();
  EXPECT_NE(mailbox().watcher_lives & FUTEX_OWNER_DIED, 0);
}

class RequestToEndTest : public SignalsTest,
                         public testing::WithParamInterface<int> {};

TEST_P(RequestToEndTest, IsHeldUntilItsDeadlineAndThenKills) {
  Start([&] {
    Init();
    attachment_.WakeHelper();  // Tells the test that the handlers are in.
    for (;;) pause();
    return 0;
  });
  ASSERT_TRUE(HelperIsWoken());
  kill(child_, GetParam());
  ASSERT_TRUE(HelperIsWoken());
  // The rank chose its deadline before it woke us, however slow either is.
  const int64_t deadline = mailbox().last_word_ends_ns;
  EXPECT_GT(deadline, 0);
  EXPECT_LE(deadline, base::NowNs() + kLongestHoldNs);
  EXPECT_EQ(noted(), EndKind::kSignal);

  EXPECT_PRED1(KilledBySignal(GetParam()), Wait());  // We never release it.
  EXPECT_GE(base::NowNs(), deadline);
  EXPECT_EQ(mailbox().need.get(), slot::Need::kLastWord);
  EXPECT_EQ(ending().code, GetParam());
  EXPECT_EQ(ending().sender, getpid());
  EXPECT_GT(ending().stack.bytes, 0U);
}

INSTANTIATE_TEST_SUITE_P(Each, RequestToEndTest,
                         testing::Values(SIGTERM, SIGINT, SIGHUP, SIGXCPU));

TEST_F(SignalsTest, ARankThatTheHelperReleasesDiesOfTheSameSignal) {
  mailbox().holds_released = 1;
  const int status = StatusOf([&] { return Init(), raise(SIGTERM); });
  EXPECT_PRED1(KilledBySignal(SIGTERM), status);
  EXPECT_EQ(holds(), 1U);
}

TEST_F(SignalsTest, ARankWhoseHelperHasFinishedIsNotHeld) {
  mailbox().dismissed = true;
  const int status = StatusOf([&] { return Init(), raise(SIGTERM); });
  EXPECT_PRED1(KilledBySignal(SIGTERM), status);
  EXPECT_EQ(holds(), 0U);
}

TEST_F(SignalsTest, AFaultIsNotedWithItsAddressAndThenKills) {
  const int status = StatusOf([&] { return Init(), TouchLockedPage(), 0; });
  EXPECT_PRED1(KilledBySignal(SIGSEGV), status);
  EXPECT_EQ(noted(), EndKind::kFault);
  EXPECT_EQ(ending().code, SIGSEGV);
  EXPECT_EQ(ending().fault_address, reinterpret_cast<uintptr_t>(locked_page));
  EXPECT_GT(ending().stack.bytes, 0U);
  EXPECT_EQ(holds(), 1U);
  EXPECT_EQ(mailbox().need.get(), slot::Need::kRecordSaved);
}

TEST_F(SignalsTest, AbortIsTheRanksOwnFault) {
  const int status = StatusOf([&] { return Init(), abort(), 0; });
  EXPECT_PRED1(KilledBySignal(SIGABRT), status);
  EXPECT_EQ(noted(), EndKind::kFault);
  EXPECT_EQ(ending().sender, 0);
}

TEST_F(SignalsTest, AStackOverflowIsNoted) {
  const int status = StatusOf([&] {
    const rlimit small = {1 << 20, 1 << 20};
    setrlimit(RLIMIT_STACK, &small);
    Init();
    return Recurse(0);
  });
  EXPECT_PRED1(KilledBySignal(SIGSEGV), status);
  EXPECT_EQ(noted(), EndKind::kFault);
  EXPECT_GT(ending().stack.bytes, 0U);
}

TEST_F(SignalsTest, AnEarlierHandlerRunsAndTheRankGoesOn) {
  const int status = StatusOf([&] {
    signal(SIGTERM, CountCall);
    Init();
    errno = EDOM;
    raise(SIGTERM);
    raise(SIGTERM);
    return errno == EDOM ? handler_calls : 100;
  });
  EXPECT_PRED1(ExitedWithCode(2), status);
  EXPECT_EQ(noted(), EndKind::kNone);
  EXPECT_EQ(attachment_.rank()->handled_signal.code.get(), SIGTERM);
  EXPECT_TRUE(attachment_.rank()->handled_signal.survived.get());
  EXPECT_EQ(holds(), 1U);
  EXPECT_EQ(mailbox().need.get(), slot::Need::kRecordSaved);
}

TEST_F(SignalsTest, ASecondSigtermDoesNotCutTheHoldShort) {
  Start([&] {
    Init();
    std::thread([] {
      for (;;) pause();
    }).detach();
    attachment_.WakeHelper();
    for (;;) pause();
    return 0;
  });
  ASSERT_TRUE(HelperIsWoken());
  kill(child_, SIGTERM);
  ASSERT_TRUE(HelperIsWoken());
  kill(child_, SIGTERM);
  EXPECT_PRED1(KilledBySignal(SIGTERM), Wait());
  EXPECT_GE(base::NowNs(), mailbox().last_word_ends_ns.get());
}

TEST_F(SignalsTest, AnEarlierOneShotHandlerRunsOnce) {
  const int status = StatusOf([&] {
    SetHandler(
        SIGTERM, [](int, siginfo_t* info, void*) { CountCall(info->si_signo); },
        SA_RESETHAND);
    Init();
    raise(SIGTERM);
    return handler_calls == 1 ? raise(SIGTERM) : 100;
  });
  EXPECT_PRED1(KilledBySignal(SIGTERM), status);
}

TEST_F(SignalsTest, AnIgnoredSignalStaysIgnored) {
  const int status = StatusOf([&] {
    signal(SIGHUP, SIG_IGN);
    Init();
    return raise(SIGHUP);
  });
  EXPECT_PRED1(ExitedWithCode(0), status);
  EXPECT_EQ(noted(), EndKind::kNone);
}

TEST_F(SignalsTest, AMendedFaultIsForgottenAndOnlyTheFirstIsHeld) {
  const int status = StatusOf([&] {
    SetHandler(SIGSEGV, UnlockPage);
    Init();
    for (int i = 0; i < 3; ++i) {
      mprotect(locked_page, 1, PROT_NONE);
      TouchLockedPage();
    }
    return 0;
  });
  EXPECT_PRED1(ExitedWithCode(0), status);
  EXPECT_EQ(noted(), EndKind::kNone);
  EXPECT_EQ(holds(), 1U);
}

TEST_F(SignalsTest, AFaultIsKeptIfItsHandlerGivesUp) {
  const int status = StatusOf([&] {
    signal(SIGSEGV, [](int number) { signal(number, SIG_DFL); });
    Init();
    TouchLockedPage();
    return 0;
  });
  EXPECT_PRED1(KilledBySignal(SIGSEGV), status);
  EXPECT_EQ(noted(), EndKind::kFault);
}

TEST_F(SignalsTest, AFaultThatWasLeftByAJumpIsForgottenAtFinalize) {
  const int status = StatusOf([&] {
    static sigjmp_buf back;
    SetHandler(SIGSEGV, [](int, siginfo_t*, void*) { siglongjmp(back, 1); });
    Init();
    if (sigsetjmp(back, 1) == 0) TouchLockedPage();
    if (noted() != EndKind::kFault) return 100;
    ForgetSurvivedFault(*attachment_.rank());
    return 0;
  });
  EXPECT_PRED1(ExitedWithCode(0), status);
  EXPECT_EQ(noted(), EndKind::kNone);
}

TEST_F(SignalsTest, AFaultIsKeptIfItsHandlerFinalizes) {
  const int status = StatusOf([&] {
    static slot::Rank* const own = attachment_.rank();
    SetHandler(SIGSEGV, [](int, siginfo_t*, void*) {
      ForgetSurvivedFault(*own);
      _exit(3);
    });
    Init();
    TouchLockedPage();
    return 0;
  });
  EXPECT_PRED1(ExitedWithCode(3), status);
  EXPECT_EQ(noted(), EndKind::kFault);
}

TEST_F(SignalsTest, ALaterHandlerThatCallsOursKeepsControlOfSigterm) {
  const int status = StatusOf([&] {
    Init();
    ChainFromALaterHandler(SIGTERM);
    return raise(SIGTERM);
  });
  EXPECT_PRED1(ExitedWithCode(0), status);
  EXPECT_EQ(noted(), EndKind::kNone);
}

TEST_F(SignalsTest, AFaultKillsThoughALaterHandlerCallsOurs) {
  const int status = StatusOf([&] {
    Init();
    ChainFromALaterHandler(SIGSEGV);
    TouchLockedPage();
    return 0;
  });
  EXPECT_PRED1(KilledBySignal(SIGSEGV), status);
  EXPECT_EQ(noted(), EndKind::kFault);
}

TEST_F(SignalsTest, TheReportSignalAsksForAReportAndEndsNothing) {
  const int status = StatusOf([&] {
    setenv("MPIWATCH_SIGNAL", "HUP", 1);
    Init();
    return raise(SIGHUP) + raise(SIGHUP);
  });
  EXPECT_PRED1(ExitedWithCode(0), status);
  EXPECT_TRUE(HelperIsWoken());
  EXPECT_EQ(mailbox().reports_asked.get(), 2U);
  EXPECT_EQ(noted(), EndKind::kNone);
  EXPECT_EQ(holds(), 0U);
}

TEST_F(SignalsTest, TheReportSignalStillReachesTheProgramsHandler) {
  const int status = StatusOf([&] {
    setenv("MPIWATCH_SIGNAL", "USR1", 1);
    signal(SIGUSR1, CountCall);
    Init();
    raise(SIGUSR1);
    return handler_calls;
  });
  EXPECT_PRED1(ExitedWithCode(1), status);
  EXPECT_EQ(mailbox().reports_asked.get(), 1U);
}

TEST_F(SignalsTest, ARanksChildDiesWithoutTouchingTheSlot) {
  const int status = StatusOf([&] {
    Init();
    if (fork() == 0) _exit(raise(SIGTERM));
    int of_child = 0;
    wait(&of_child);
    return WTERMSIG(of_child);
  });
  EXPECT_PRED1(ExitedWithCode(SIGTERM), status);
  EXPECT_EQ(noted(), EndKind::kNone);
  EXPECT_EQ(holds(), 0U);
}

}  // namespace
}  // namespace mpiwatch::rank
