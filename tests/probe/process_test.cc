#include "probe/process.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "probe/files.h"
#include "probe/launch.h"
#include "probe/locks.h"
#include "probe/loopback.h"
#include "probe/mounts.h"
#include "probe/process_end.h"
#include "probe/sockets.h"

namespace mpiwatch {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Pair;

TEST(Files, ErrorsNameTheCauseAlone) {
  const absl::Status missing = ReadFile("/proc/self/none").status();
  EXPECT_TRUE(absl::IsNotFound(missing));
  EXPECT_EQ(missing.message(), "No such file or directory");
  EXPECT_EQ(ReadFile("/proc").status().message(), "Is a directory");
  EXPECT_TRUE(absl::IsResourceExhausted(ReadFile("/dev/zero", 99).status()));
}

TEST(Files, FindsWholeKeysAtTheStartOfALine) {
  const char* text = "oom_kill_disable 1\nno oom_kill 2\noom_kill 3\nA:\t4 kB";
  EXPECT_EQ(FindNumber(text, "oom_kill"), 3);
  EXPECT_EQ(FindNumber(text, "A"), 4);
  EXPECT_EQ(FindNumber(text, "oom"), std::nullopt);
}

TEST(Process, NameMayHoldParentheses) {
  const auto stat = ParseProcessStat(
      "7 (a) R (b) D 3 7 7 0 -1 0 1 0 42 0 150 50 0 0 20 0 4 0 999 0 0 0 0 0 0 "
      "0 0 0 0 0 0 0 0 0 17 5 0 0");
  ASSERT_TRUE(stat);
  EXPECT_EQ(stat->name, "a) R (b");
  EXPECT_EQ(stat->state, 'D');
  EXPECT_EQ(stat->parent, 3);
  EXPECT_EQ(stat->major_faults, 42);
  EXPECT_EQ(stat->cpu_s, 2);
  EXPECT_EQ(stat->threads, 4);
  EXPECT_EQ(stat->start_time, 999);
  EXPECT_EQ(stat->last_cpu, 5);
  EXPECT_FALSE(ParseProcessStat("7 (a) R 3"));
}

TEST(Process, ZerosInSchedStatMeanNotCounted) {
  EXPECT_FALSE(ParseSchedStat("0 0 0"));
  EXPECT_EQ(
      ParseSchedStat("1 2000000000 3").value_or(ThreadTimes()).run_queue_s, 2);
}

TEST(Process, SeesItsOwnFamily) {
  const pid_t child = fork();
  if (child == 0) _exit(pause());
  EXPECT_THAT(ReadDescendants(getpid()), ElementsAre(child));
  EXPECT_EQ(ReadAncestors(child).at(0), getpid());
  EXPECT_EQ(ReadThreadTimes(child).at(0).tid, child);
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  EXPECT_TRUE(ReadThreadTimes(child).empty());
}

TEST(Process, HearsOnceOfAnEndAmongMany) {
  const pid_t child = fork();
  if (child == 0) _exit(pause());
  const ProcessEnd own(getpid());
  const ProcessEnd childs(child);
  AnyProcessEnd any;
  any.Add(own);
  any.Add(childs);
  const bool before = any.TakeNews();
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  EXPECT_TRUE(any.TakeNews());
  if (own.descriptor() < 0) GTEST_SKIP() << "This kernel has no pidfd_open.";
  EXPECT_FALSE(before);
  EXPECT_FALSE(any.TakeNews());
}

TEST(Process, SeesBlockedSignals) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGUSR2);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  EXPECT_TRUE(ThreadBlocksSignal(getpid(), gettid(), SIGUSR2));
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  EXPECT_FALSE(ThreadBlocksSignal(getpid(), gettid(), SIGUSR2));
}

TEST(Mounts, TheLongestAndLatestPointHoldsAPath) {
  const std::vector<Mount> mounts = ParseMountInfo(
      "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n"
      "2 1 0:5 / /my\\040data rw shared:1 - autofs auto rw\n"
      "3 2 0:6 / /my\\040data rw shared:2 master:1 - nfs4 srv:/d rw\n");
  EXPECT_EQ(FindMount(mounts, "/my data/a")->file_system, "nfs4");
  EXPECT_EQ(FindMount(mounts, "/my database")->file_system, "ext4");
  EXPECT_EQ(FindMount(mounts, "pipe:[3]"), nullptr);
}

TEST(Locks, NamesOnlyALocalHolder) {
  const char* locks =
      "1: FLOCK  ADVISORY  WRITE 812 fe:00:12 0 EOF\n"
      "1: -> FLOCK  ADVISORY  WRITE 977 fe:00:12 0 EOF\n"
      "1:  -> FLOCK  ADVISORY  WRITE 978 fe:00:12 0 EOF\n"
      "2: OFDLCK ADVISORY  WRITE -1 fe:00:13 0 EOF\n"
      "2: -> POSIX  ADVISORY  WRITE 979 fe:00:13 0 EOF\n";
  EXPECT_EQ(FindLockHolder(locks, 978), 812);
  EXPECT_EQ(FindLockHolder(locks, 979), std::nullopt);
  EXPECT_EQ(FindLockHolder(locks, 812), std::nullopt);
}

TEST(Sockets, SeesALoopbackConnection) {
  const Loopback loopback;
  const auto connections = ReadTcpConnections();
  if (!connections.ok()) GTEST_SKIP() << connections.status();
  const auto found = std::ranges::find(*connections, loopback.server_port(),
                                       &TcpConnection::peer_port);
  ASSERT_NE(found, connections->end());
  EXPECT_EQ(found->peer_address, "127.0.0.1");
  EXPECT_GT(found->segments_sent, 0);
  EXPECT_THAT(ReadSocketInodes(getpid()), Contains(found->inode));
}

TEST(Launch, SlurmOptionsGetTheirLongForm) {
  EXPECT_THAT(
      ParseLauncherOptions("srun", {"-lN2", "-c", "1", "-K", "-K0", "-A", "lab",
                                    "--hint", "nomultithread", "-k",
                                    "--exclude=n[1-2]", "./app", "-n", "5"}),
      ElementsAre("--nodes=2", "--cpus-per-task=1", "--kill-on-bad-exit=1",
                  "--kill-on-bad-exit=0", "--hint=nomultithread", "--no-kill",
                  "--exclude=n[1-2]"));
}

TEST(Launch, MpirunKeepsNoSecret) {
  EXPECT_THAT(
      ParseLauncherOptions(
          "openmpi", {"-x", "TOKEN=1", "--mca", "btl", "tcp,self", "--mca",
                      "plm_rsh_args", "-i key", "--bind-to", "none", "-np", "4",
                      "--unknown", "./app", "--host", "secret"}),
      ElementsAre("--mca=btl=tcp,self", "--bind-to=none", "--np=4"));
  EXPECT_THAT(ParseLauncherOptions("hydra", {"-genv", "TOKEN=1", "-genv",
                                             "UCX_TLS", "tcp", "-ppn"}),
              ElementsAre("--genv=UCX_TLS=tcp"));
}

TEST(Launch, DirectivesEndAtTheFirstCommand) {
  EXPECT_THAT(ParseBatchOptions("#!/bin/sh\n#SBATCH -J 'my job' -c 1 # -n 9\r\n"
                                "##SBATCH -N 7\n\n#SBATCH --no-kill\n"
                                "module load x\n#SBATCH --exclusive\n"),
              ElementsAre("--cpus-per-task=1", "--no-kill"));
}

TEST(Launch, OnlyListedVariablesAreKept) {
  using std::string_literals::operator""s;
  EXPECT_THAT(ParseEnvironment("TOKEN=1\0OMP_NUM_THREADS=4\0SLURM_JWT=x\0"
                               "OMPI_MCA_orte_precondition_transports=k\0"s),
              ElementsAre(Pair("OMP_NUM_THREADS", "4")));
}

}  // namespace
}  // namespace mpiwatch
