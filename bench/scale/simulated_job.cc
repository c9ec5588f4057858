#include "simulated_job.h"

#include <algorithm>
#include <array>
#include <map>
#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace mpiwatch {
namespace {

constexpr double kWindowSeconds = 128;
constexpr int kWindows = 28;
constexpr double kSeconds = kWindows * kWindowSeconds;
constexpr double kStallSeconds = 2 * kWindowSeconds;
constexpr double kTimeoutSeconds = 120;
constexpr double kUsualWait = 0.12;
constexpr uint64_t kSteps = 250000;
constexpr int kSites = 40;
constexpr int kLibraries = 40;
constexpr int kWaitingStack = 0;
constexpr int kStuckStack = 1;

Frame Own(std::string function, const char* file, int line) {
  return {std::move(function), file, line, "ocean", 0x4000U + 64U * line};
}

std::map<std::string, std::string> Facts() {
  std::map<std::string, std::string> facts = {
      {"cpu model", "AMD EPYC 7763"}, {"memory", "503.5 GiB"},
      {"kernel", "6.1.0-18"},         {"mtu eth0", "9000"},
      {"mount /scratch", "lustre"},   {"limit on locked memory", "unlimited"}};
  for (int i = 0; i < kLibraries; ++i) {
    facts[absl::StrCat("build of libpart", i)] = "5d41402abc4b";
  }
  return facts;
}

std::vector<CallSite> Sites(int ranks, double wait_s) {
  constexpr std::array kCalls = {"MPI_Allreduce", "MPI_Waitall", "MPI_Isend",
                                 "MPI_Irecv", "MPI_Bcast"};
  std::vector<CallSite> sites;
  for (int i = 0; i < kSites; ++i) {
    wait_s /= 2;
    sites.push_back(
        {.call = kCalls[i % kCalls.size()],
         .where = Own(absl::StrCat("ocean::Stage", i / kCalls.size()),
                      "step.cc", 40 + 7 * i),
         .count = kSteps * ranks,
         .seconds = wait_s});
  }
  return sites;
}

Standstill StandstillOf(const SimulatedJob& job, int rank) {
  const bool stuck = job.fault == Fault::kStuckRank && rank == job.culprit();
  const uint64_t entered = stuck ? kSteps - 1 : kSteps;
  Standstill standstill = {
      .threads = {{.busy = true, .stack = stuck ? kStuckStack : kWaitingStack}},
      .waiting = !stuck,
      .collectives = {{.entered = entered,
                       .last = {{"MPI_Allreduce"}, {"MPI_Allreduce"}}}}};
  if (job.fault == Fault::kRing) {
    standstill.threads[0].wait = {
        .call = "MPI_Waitall",
        .site = 1,
        .operations = {{.kind = OperationKind::kReceive,
                        .call = "MPI_Irecv",
                        .peer = (rank + job.ranks() - 1) % job.ranks(),
                        .tag = 7}}};
  } else if (!stuck) {
    standstill.threads[0].wait = {
        .call = "MPI_Allreduce",
        .site = 0,
        .operations = {{.kind = OperationKind::kCollective,
                        .call = "MPI_Allreduce",
                        .sequence = entered}}};
  }
  for (const int distance : {-256, -16, -1, 1, 16, 256}) {
    standstill.traffic.push_back(
        {.peer = (rank + distance % job.ranks() + job.ranks()) % job.ranks(),
         .sent = kSteps,
         .received = kSteps,
         .last_sent = {{.tag = 7, .bytes = 65536}},
         .sent_tags = 7 * kSteps,
         .received_tags = 7 * kSteps});
  }
  std::ranges::sort(standstill.traffic, {}, &Traffic::peer);
  return standstill;
}

// The share of a window that a rank spends in MPI, before noise.
double WaitShare(const SimulatedJob& job, int rank, int window) {
  if (job.fault == Fault::kSlowRank && window >= kWindows / 2) {
    return rank == job.culprit() ? 0.02 : 0.55;
  }
  if ((job.fault == Fault::kStuckRank || job.fault == Fault::kFrozenNode) &&
      window * kWindowSeconds >= kSeconds - kStallSeconds) {
    return rank == job.culprit() ? 0 : 1;
  }
  return kUsualWait;
}

// Adds a rank's waits to its node's windows, and returns their sum.
double AddWaits(const SimulatedJob& job, int rank, std::minstd_rand& random,
                std::vector<Window>& windows) {
  std::uniform_real_distribution<double> noise(0.95, 1);
  double sum = 0;
  for (int i = 0; i < kWindows; ++i) {
    const double wait_s =
        WaitShare(job, rank, i) * noise(random) * kWindowSeconds;
    Window& window = windows[i];
    window.seconds = kWindowSeconds;
    window.mean_wait_s += wait_s / job.ranks_per_node;
    if (window.least_wait_rank < 0 || wait_s < window.least_wait_s) {
      window.least_wait_s = wait_s;
      window.least_wait_rank = rank;
    }
    sum += wait_s;
  }
  return sum;
}

}  // namespace

NodeRecord SimulatedJob::Record(int node) const {
  const bool ended = fault < Fault::kStuckRank;
  const bool frozen =
      fault == Fault::kFrozenNode && node == culprit() / ranks_per_node;
  const bool hung = !ended && !frozen;
  const std::string name = absl::StrFormat("node%04d", node + 1);
  NodeRecord record = {
      .job_id = "48211.0", .name = name, .host = name, .key = name};
  record.addresses = {absl::StrCat("10.1.", node / 250, ".", node % 250 + 1)};
  record.program = "ocean";
  record.mpi = "Open MPI v4.1.4";
  record.job_size = ranks();
  record.sequence = 60;
  record.elapsed_s = frozen ? kSeconds - kStallSeconds : kSeconds;
  record.unix_time = 1.79e9 + record.elapsed_s;
  // The frozen node is not yet overdue, so it takes a roll call.
  record.interval_s = frozen ? 2 * kStallSeconds : 60;
  record.longest_ordinary_wait_s = 0.4;
  record.timeout_s = kTimeoutSeconds;
  record.done = ended;
  record.usage.window_s = kWindowSeconds;
  record.usage.windows.assign(kWindows, {.delays = {.contended_s = 0.412345},
                                         .calls = 357142.857143,
                                         .clock_mhz = 2450.5,
                                         .round_trip_s = 0.000112,
                                         .tcp_bytes = 7.5e9,
                                         .tcp_segments = 8.4e5,
                                         .link_busy_s = 2.412345});
  record.usage.facts = Facts();

  std::minstd_rand random(node + 1);
  std::uniform_real_distribution<double> noise(0.001, 0.004);
  double wait_s = 0;
  for (int local = 0; local < ranks_per_node; ++local) {
    record.usage.cpus.push_back({.cpu = local,
                                 .core = local,
                                 .socket = 2 * local / ranks_per_node,
                                 .numa = 2 * local / ranks_per_node});
    RankRecord& rank = record.ranks.emplace_back();
    rank.rank = node * ranks_per_node + local;
    rank.pid = 31000 + local;
    rank.phase = ended ? Phase::kFinalized : Phase::kRunning;
    rank.role = 0x9e3779b9;
    rank.progress = kSteps * kSites;
    rank.last_site = 0;
    rank.usage.seconds = kSeconds;
    rank.usage.wait_s =
        AddWaits(*this, rank.rank, random, record.usage.windows);
    const double queued_s = noise(random) * kSeconds;
    rank.usage.threads = {{.cpus = absl::StrCat(local),
                           .cpu_s = kSeconds - queued_s,
                           .run_queue_s = queued_s}};
    rank.usage.delays.contended_s = queued_s;
    if (hung) {
      rank.still_s = kStallSeconds + noise(random);
      rank.standstill = StandstillOf(*this, rank.rank);
    }
    wait_s += rank.usage.wait_s;
  }
  record.sites = Sites(ranks_per_node, wait_s);
  if (hung) {
    const Frame step = Own("ocean::Step", "step.cc", 21);
    const Frame main = Own("main", "main.cc", 31);
    record.stacks = {{{{.function = "MPI_Allreduce", .runtime = true},
                       record.sites[0].where,
                       step,
                       main}},
                     {{Own("ocean::Converge", "solver.cc", 88), step, main}}};
  }
  return record;
}

JobView SimulatedJob::View() const {
  std::vector<NodeRecord> records;
  records.reserve(nodes);
  for (int node = 0; node < nodes; ++node) records.push_back(Record(node));
  JobView job = Merge(std::move(records));
  job.timeout_s = kTimeoutSeconds;
  job.occasion =
      fault >= Fault::kStuckRank ? Occasion::kRoutine : Occasion::kEnd;
  return job;
}

}  // namespace mpiwatch
