// What the helper learns of another process through its ids alone.

#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <future>
#include <memory>
#include <thread>

#include "gtest/gtest.h"
#include "probe/cpu_speed.h"
#include "probe/process.h"
#include "probe/process_end.h"
#include "watch/futex_listener.h"
#include "watch/inner_ids.h"
#include "watch/thread_times_reader.h"

namespace mpiwatch {
namespace {

// A child that sleeps until it is killed, or -1.
pid_t StartSleeper(uint64_t namespaces) {
  const auto child = static_cast<pid_t>(
      syscall(SYS_clone, namespaces | SIGCHLD, nullptr, nullptr, nullptr, 0));
  if (child != 0) return child;
  for (;;) syscall(SYS_ppoll, nullptr, 0, nullptr, nullptr, 0);
}

TEST(InnerIds, AreFoundForARankWithAPidNamespace) {
  pid_t child = StartSleeper(CLONE_NEWPID);
  if (child < 0) child = StartSleeper(CLONE_NEWUSER | CLONE_NEWPID);
  if (child < 0) GTEST_SKIP() << "this user may not make a pid namespace";
  const auto rank = std::make_unique<slot::Rank>();
  rank->pid_namespace = ReadPidNamespace(child);
  rank->main_thread = rank->pid = rank->inner_pid = 2;
  EXPECT_FALSE(FindOuterProcess(*rank));
  rank->main_thread = rank->pid = rank->inner_pid = 1;
  EXPECT_TRUE(FindOuterProcess(*rank));
  EXPECT_EQ(rank->pid, child);
  EXPECT_EQ(InnerId(*rank, child), 1);
  EXPECT_EQ(OuterId(*rank, 2), 0);
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  RefreshThreadIds(*rank);
  EXPECT_EQ(MainThread(*rank), child);
}

TEST(InnerIds, AreTheOuterOnesForAnyOtherRank) {
  const auto rank = std::make_unique<slot::Rank>();
  EXPECT_TRUE(FindOuterProcess(*rank));
  EXPECT_EQ(OuterId(*rank, 77), 77);
}

TEST(ProcessEnd, TellsAKillAsSoonAsItIsSent) {
  const pid_t child = StartSleeper(0);
  const ProcessEnd end(child);
  EXPECT_EQ(end.ReadStatusWhileDying(), std::nullopt);
  kill(child, SIGSTOP);
  siginfo_t stopped;
  waitid(P_PID, child, &stopped, WSTOPPED | WNOWAIT);
  EXPECT_EQ(end.ReadStatusWhileDying(), std::nullopt);
  kill(child, SIGKILL);
  EXPECT_EQ(end.ReadStatusWhileDying(), SIGKILL);
  waitpid(child, nullptr, 0);
}

TEST(AnyProcessEnd, KnowsWhichEndedFirst) {
  const pid_t children[] = {StartSleeper(0), StartSleeper(0), StartSleeper(0)};
  const ProcessEnd ends[] = {ProcessEnd(children[0]), ProcessEnd(children[1]),
                             ProcessEnd(children[2])};
  AnyProcessEnd any;
  for (const ProcessEnd& end : ends) any.Add(end);
  for (const int index : {1, 2, 0}) {
    kill(children[index], SIGKILL);
    waitpid(children[index], nullptr, 0);
  }
  if (ends[0].descriptor() < 0) GTEST_SKIP() << "this kernel has no pidfd";
  EXPECT_TRUE(any.TakeNews());
  EXPECT_EQ(any.CountEndedBefore(ends[1]), 0);
  EXPECT_EQ(any.CountEndedBefore(ends[0]), 2);
}

TEST(FutexListener, RingsWhenTheWordChanges) {
  const auto word = std::make_shared<base::Futex>();
  const auto rung = std::make_shared<std::promise<void>>();
  const FutexListener listener(word, [rung] { rung->set_value(); });
  ++*word;
  base::Wake(*word);
  EXPECT_EQ(rung->get_future().wait_for(std::chrono::seconds(30)),
            std::future_status::ready);
}

TEST(ThreadTimesReader, FindsAThreadOnceItHasWorked) {
  ThreadTimesReader reader;
  reader.Read(getpid(), 1, /*exactly=*/true);
  std::promise<pid_t> worked;
  std::promise<void> may_end;
  std::thread worker([&] {
    while (ThreadCpuSeconds() < 0.05) {
    }
    worked.set_value(gettid());
    may_end.get_future().wait();
  });
  const pid_t tid = worked.get_future().get();
  const auto is_listed = [&](double seconds) {
    return std::ranges::count(reader.Read(getpid(), seconds, /*exactly=*/false),
                              tid, &ThreadTimes::tid) == 1;
  };
  EXPECT_FALSE(is_listed(/*seconds=*/1000));
  EXPECT_TRUE(is_listed(/*seconds=*/1));
  may_end.set_value();
  worker.join();
}

}  // namespace
}  // namespace mpiwatch
