#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <optional>

#include "absl/strings/str_cat.h"
#include "probe/fake_root.h"
#include "probe/loopback.h"
#include "probe/sockets.h"
#include "probe/topology.h"
#include "usage/accounting.h"
#include "usage/inventory.h"
#include "usage/machine.h"
#include "usage/neighbours.h"
#include "usage/network.h"
#include "usage/sampler.h"
#include "usage/windows.h"

namespace mpiwatch {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::IsEmpty;
using ::testing::Optional;

// One second on two CPUs that were never idle.
NodeInterval BusyNode() { return {.seconds = 1, .cpus = {{0, {}}, {1, {}}}}; }

TEST(Accounting, OwnThreadsAreNotContention) {
  const std::vector<ThreadInterval> threads = {
      {0, {0}, 0.5, 0.5}, {1, {0}, 0.5, 0.5}, {2, {1}, 1, 0}};
  const CpuAccount account = AccountForCpus(threads, BusyNode());
  EXPECT_EQ(account.delays[0], Delays{.crowded_s = 0.5});
  EXPECT_EQ(account.delays[2], Delays());
  EXPECT_EQ(account.crowding, (Crowding{"0-1", "0", 2}));
}

TEST(Accounting, AFloatingThreadDoesNotHideTwoPinnedOnes) {
  const std::vector<ThreadInterval> threads = {
      {0, {0}, 0.5, 0.5}, {1, {0}, 0.5, 0.5}, {2, {0, 1, 2, 3}, 1, 0}};
  EXPECT_EQ(AccountForCpus(threads, BusyNode()).crowding.ranks, "0-1");
}

TEST(Accounting, ContentionNeedsSomebodyElseOnTheCpu) {
  const std::vector<ThreadInterval> threads = {{0, {0}, 0.5, 0.5}};
  NodeInterval node = BusyNode();
  EXPECT_EQ(AccountForCpus(threads, node).delays[0],
            Delays{.contended_s = 0.5});
  node.cpus[0].idle_s = 0.5;
  EXPECT_EQ(AccountForCpus(threads, node).delays[0], Delays());
}

TEST(Accounting, ThrottlingIsNotContentionWhetherOrNotItCountsAsQueued) {
  NodeInterval node = BusyNode();
  node.throttled_s = 0.75;
  for (const double queued_s : {0.0, 0.75}) {
    const std::vector<ThreadInterval> threads = {{0, {0}, 0.25, queued_s}};
    const Delays delays = AccountForCpus(threads, node).delays[0];
    EXPECT_NEAR(delays.throttled_s, 0.75, 1e-6);
    EXPECT_NEAR(delays.contended_s, 0, 1e-6);
  }
}

TEST(Accounting, StealTimeIsItsOwnCause) {
  NodeInterval node = BusyNode();
  node.cpus[0].stolen_s = 0.25;
  const std::vector<ThreadInterval> threads = {{0, {0}, 0.75, 0}};
  EXPECT_EQ(AccountForCpus(threads, node).delays[0], Delays{.stolen_s = 0.25});
}

TEST(Windows, WidenWithoutLosingTimeAndKeepTheLastMinutes) {
  UsageWindows windows;
  for (int t = 0; t < 7000; t += 7) {
    windows.Add(t, t + 7, {.seconds = 7},
                {{0, {.seconds = 7, .wait_s = t % 2 * 7.0}},
                 {1, {.seconds = 7, .wait_s = 7 - t % 2 * 7.0}}});
  }
  NodeUsage usage;
  windows.Fill(usage);
  EXPECT_EQ(usage.window_s, 256);
  Window total;
  for (const Window& window : usage.windows) Absorb(total, window);
  EXPECT_NEAR(total.seconds, 7000, 1);
  // The ranks take turns, so over a wide window neither waits much less.
  EXPECT_NEAR(total.least_wait_s, 3500, 100);
  EXPECT_EQ(usage.recent.size(), kMostRecentWindows);
  EXPECT_EQ(usage.recent_start_s, 6780);
}

TEST(Inventory, MemoryWithoutCpusIsNotRemote) {
  const std::vector<Cpu> cpus = {{.cpu = 0, .numa = 0}, {.cpu = 1, .numa = 1}};
  constexpr int64_t kGiB = 1 << 30;
  EXPECT_EQ(RemoteShare({{0, kGiB}, {1, 3 * kGiB}}, cpus, {0}), 0.75);
  EXPECT_EQ(RemoteShare({{0, kGiB}, {1, 3 * kGiB}}, cpus, {0, 1}), 0);
  EXPECT_EQ(RemoteShare({{2, kGiB}}, cpus, {0}), 0);
  EXPECT_EQ(RemoteShare({{1, 4096}}, cpus, {0}), 0);
}

// This process stands in for a rank, with made-up counters.
class Sampler : public ::testing::Test {
 protected:
  Sampler() {
    const std::string process = absl::StrCat("/proc/", getpid());
    root_.Write(process + "/cgroup", "0::/job");
    root_.Write(process + "/mountinfo", "9 1 0:9 / /cg rw - cgroup2 none rw");
  }
  void Sample(int second, double cpu_share, bool suspended = false) {
    const RankReading reading{
        .pid = getpid(),
        .mpi_thread = getpid(),
        .calls = 1,
        .threads = {{getpid(), getpid(), cpu_share * second, 0.0, 1}}};
    sampler_.Sample(second, suspended, {&reading, 1});
  }
  const RankUsage& Fill() {
    sampler_.Fill(record_);
    return record_.ranks[0].usage;
  }

  FakeRoot root_;
  UsageSampler sampler_{root_.path()};
  NodeRecord record_{.ranks = {{}}};
};

TEST_F(Sampler, SeesAVersion2QuotaButNotASuspension) {
  root_.Write("/cg/job/cpu.max", "40000 100000");
  for (int t = 0; t <= 5; ++t) {
    root_.Write("/cg/job/cpu.stat",
                absl::StrCat("throttled_usec ", t * 600000));
    Sample(t, 0.4, /*suspended=*/t == 5);
  }
  EXPECT_EQ(Fill().seconds, 4);
  EXPECT_EQ(Fill().delays, Delays{.throttled_s = 2.4});
  EXPECT_EQ(record_.usage.quota_cpus, 0.4);
  EXPECT_THAT(sampler_.RanksToSampleSyscalls(), IsEmpty());
  EXPECT_THAT(record_.usage.unmeasured, Contains("CPU clock"));
}

TEST_F(Sampler, SeesAQuotaOnAParentThatIsHidden) {
  for (int t = 0; t <= 4; ++t) {
    root_.Write("/cg/job/cpu.stat", "throttled_usec 0");
    root_.Write("/cg/job/cpu.stat.local",
                absl::StrCat("throttled_usec ", t * 600000));
    Sample(t, 0.4);
  }
  EXPECT_EQ(Fill().delays, Delays{.throttled_s = 2.4});
}

TEST_F(Sampler, KnowsAQuotaThatWasNeverReached) {
  root_.Write("/cg/job/cpu.max", "200000 100000");
  Sample(1, 1);
  Fill();
  EXPECT_EQ(record_.usage.quota_cpus, 2);
}

// Only system calls follow the forks: another test's thread may have held the
// allocator's lock at that moment.
[[noreturn]] void BeABusyLauncher(int tell_rank) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (fork() == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    const pid_t rank = getpid();
    _exit(write(tell_rank, &rank, sizeof rank) > 0 ? pause() : 1);
  }
  close(tell_rank);
  for (;;) getppid();
}

TEST(Neighbours, TheRanksLauncherBelongsToTheJob) {
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  const pid_t launcher = fork();
  ASSERT_GE(launcher, 0);
  if (launcher == 0) BeABusyLauncher(ends[1]);
  close(ends[1]);
  pid_t rank = 0;
  EXPECT_EQ(read(ends[0], &rank, sizeof rank), sizeof rank);
  close(ends[0]);

  std::optional<Neighbour> seen;
  NeighbourSampler sampler;
  for (int scan = 0; scan < 500 && !seen; ++scan, usleep(20000)) {
    sampler.Sample(scan * 20, ReadAffinity(launcher), {rank});
    for (const Neighbour& neighbour : sampler.Greediest())
      if (neighbour.pid == launcher) seen = neighbour;
  }
  kill(launcher, SIGKILL);
  waitpid(launcher, nullptr, 0);
  EXPECT_THAT(seen, Optional(Field(&Neighbour::started_by_job, true)));
}

TEST_F(Sampler, ForgetsAKillForMemoryLongAgo) {
  root_.Write("/proc/vmstat", "pgmajfault 0\noom_kill 3");
  UsageSampler sampler(root_.path());
  const RankReading reading = {.pid = getpid()};
  sampler.Sample(1, false, {&reading, 1});
  root_.Write("/proc/vmstat", "pgmajfault 0\noom_kill 4");
  sampler.Sample(100, false, {&reading, 1});
  EXPECT_EQ(sampler.ReadMemoryKills().count, 1);
  sampler.Sample(200, false, {&reading, 1});
  EXPECT_EQ(sampler.ReadMemoryKills().count, 0);
}

TEST(Links, OnlyThoseInUseCountTheirErrors) {
  const FakeRoot root;
  const auto count = [&](const std::string& link, int bytes, int errors) {
    const std::string directory = "/sys/class/net/" + link;
    root.Write(directory + "/operstate", "up");
    root.Write(directory + "/statistics/tx_bytes", absl::StrCat(bytes));
    root.Write(directory + "/statistics/rx_errors", absl::StrCat(errors));
  };
  NetworkSampler sampler(root.path());
  Window latest;
  for (int t = 0; t < 3; ++t) {
    count("eth0", t * 100, t * 50);
    count("eth1", t * 1000000, t * 2);
    sampler.Survey({});
    sampler.Sample(t * 100, latest = {});
  }
  EXPECT_EQ(latest.link_errors, 2);
}

TEST_F(Sampler, SeesPressureUnderAVersion2Limit) {
  root_.Write("/cg/job/memory.high", "1048576");
  root_.Write("/proc/vmstat", "pgmajfault 0\noom_kill 0");
  for (int t = 0; t <= 4; ++t) {
    root_.Write("/cg/job/memory.events", absl::StrCat("high ", t));
    root_.Write("/cg/job/memory.pressure",
                absl::StrCat("some total=", t * 500000));
    Sample(t, 0.5);
  }
  EXPECT_EQ(Fill().delays, Delays{.memory_s = 2});
  EXPECT_EQ(sampler_.ReadMemoryKills().limit_bytes, 1048576);
}

TEST_F(Sampler, SeesClocksAndHeatOfBusyCpus) {
  const int cpu = ReadAffinity(0)[0];
  const std::string directory =
      absl::StrCat("/sys/devices/system/cpu/cpu", cpu);
  root_.Write("/proc/stat", absl::StrCat("cpu", cpu, " 0 0 0 0 0 0 0 0 0 0"));
  root_.Write(directory + "/cpufreq/scaling_cur_freq", "800000");
  MachineSampler machine(root_.path());
  // Clocks are read in the background, and show in a later sample.
  Window window;
  for (int t = 0; t < 30000 && window.thermal_events == 0; ++t) {
    root_.Write(directory + "/thermal_throttle/core_throttle_count",
                absl::StrCat(10 * t));
    machine.SampleClocks(t, {cpu}, window);
    usleep(1000);
  }
  EXPECT_EQ(window.clock_mhz, 800);
  EXPECT_GE(window.thermal_events, 10);
}

TEST(Memory, WithoutPressureStallsOnlyPagesThatComeBackCount) {
  const FakeRoot root;
  const std::string process = absl::StrCat("/proc/", getpid());
  root.Write(process + "/cgroup", "0::/job");
  root.Write(process + "/mountinfo", "1 1 0:1 / /cg rw - cgroup2 cgroup2 rw");
  root.Write("/cg/job/memory.max", "1000");
  root.Write("/cg/job/memory.current", "990");
  root.Write("/cg/job/memory.stat", "anon 900\nfile 50\nshmem 40");
  const auto count = [&](int faults, int refaults) {
    root.Write("/cg/job/memory.events", absl::StrCat("max ", faults));
    root.Write("/proc/vmstat", absl::StrCat("pgmajfault ", faults,
                                            "\nworkingset_refault ", refaults));
  };
  count(0, 0);
  MachineSampler machine(root.path());
  count(100, 0);
  EXPECT_FALSE(machine.SampleMemory(1, {}).paging) << "a file's first reading";
  count(200, 400);
  EXPECT_TRUE(machine.SampleMemory(2, {}).paging);
  EXPECT_EQ(machine.held_memory(), (HeldMemory{940, 1000}));
}

TEST_F(Sampler, SyscallSamplesTellFilesFromSleep) {
  Sample(0, 0.5);
  for (int t = 1; t <= 4; ++t) {
    sampler_.NoteSyscallSample(0,
                               Blocked{.kind = BlockKind::kFile, .path = "/a"});
    sampler_.NoteSyscallSample(0, Blocked{.kind = BlockKind::kSleep});
    sampler_.NoteSyscallSample(0, std::nullopt);
    Sample(t, 0.5);
  }
  EXPECT_THAT(sampler_.RanksToSampleSyscalls(), ElementsAre(0));
  EXPECT_EQ(Fill().delays, Delays{.file_s = 1});
  EXPECT_EQ(record_.usage.files.at(0).path, "/a");
}

TEST(Network, QuietLocalConnectionsAreReadOnlyAfterASurvey) {
  if (!ReadTcpConnections().ok()) GTEST_SKIP() << "the kernel has no sock_diag";
  const Loopback loopback;
  const FakeRoot root;
  const pid_t self[] = {getpid()};
  NetworkSampler network(root.path());
  auto counted_kibibytes = [&, elapsed_s = 0.0]() mutable {
    Window interval;
    network.Sample(elapsed_s += 1000, interval);
    return network.EstimateTcpBytes() / 1024;
  };
  network.Survey(self);
  EXPECT_LT(counted_kibibytes(), 1);
  loopback.Move(100);
  EXPECT_LT(counted_kibibytes(), 1);
  network.Survey(self);
  const double caught_up = counted_kibibytes();
  EXPECT_GE(caught_up, 100);
  loopback.Move(100);  // Once it is busy, every sample reads it.
  EXPECT_GE(counted_kibibytes(), caught_up + 100);
}

}  // namespace
}  // namespace mpiwatch
