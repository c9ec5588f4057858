#include "watch/death_hold.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/clock.h"
#include "gtest/gtest.h"
#include "probe/files.h"
#include "probe/process.h"

namespace mpiwatch {
namespace {

// A child with a pipe stands for the watcher, and the test marks its end.
class DeathHoldTest : public testing::Test {
 protected:
  void SetUp() override {
    int ends[2];
    ASSERT_EQ(pipe(ends), 0);
    child_ = fork();
    while (child_ == 0) pause();
    for (const int end : ends) close(end);
    *lives_ = child_;
    hold_.emplace(DeathHold::Watcher{child_, child_, ends[1], lives_},
                  [rung = rung_] { rung->set_value(); });
    const bool splices = Eventually(IsSplicing);
    kill(child_, SIGKILL);
    ASSERT_TRUE(splices);
    ASSERT_TRUE(Eventually([&] { return State() == 'D' || State() == 'Z'; }));
    if (State() == 'Z') GTEST_SKIP() << "this kernel's splice keeps no lock";
  }

  template <typename Condition>
  static bool Eventually(Condition condition) {
    const double end_s = base::Now() + 30;
    while (!condition() && base::Now() < end_s) std::this_thread::yield();
    return condition();
  }

  static bool IsSplicing() {
    return std::ranges::any_of(
        ListDirectory("/proc/self/task"), [](const std::string& tid) {
          return absl::StartsWith(
              ReadText(absl::StrCat("/proc/self/task/", tid, "/syscall")),
              absl::StrCat(SYS_splice, " "));
        });
  }

  char State() const {
    return ReadProcessStat(child_).value_or(ProcessStat{}).state;
  }
  bool IsReaped() const { return waitpid(child_, nullptr, WNOHANG) != 0; }

  pid_t child_ = 0;
  std::shared_ptr<base::Futex> lives_ = std::make_shared<base::Futex>();
  std::shared_ptr<std::promise<void>> rung_ =
      std::make_shared<std::promise<void>>();
  std::optional<DeathHold> hold_;
};

TEST_F(DeathHoldTest, KeepsAKilledProcessFromItsParentUntilItIsReleased) {
  EXPECT_FALSE(IsReaped());
  hold_.reset();
  EXPECT_TRUE(Eventually([&] { return IsReaped(); }));
}

TEST_F(DeathHoldTest, RingsAndThenEndsByItself) {
  *lives_ = FUTEX_OWNER_DIED;
  base::Wake(*lives_);
  rung_->get_future().wait();
  EXPECT_TRUE(hold_->WatcherHasEnded());
  EXPECT_TRUE(Eventually([&] { return IsReaped(); }));
}

}  // namespace
}  // namespace mpiwatch
