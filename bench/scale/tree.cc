// The real time and memory that a hang costs the leaders of the tree and its
// root, on record files of simulated jobs. Their pauses are skipped: promptness
// measures those. Usage: tree [NODES], with 128 ranks a node. Exits 1 if a
// verdict is wrong.

#include <algorithm>
#include <filesystem>
#include <optional>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "exchange/disk.h"
#include "job_on_disk.h"
#include "reporting/leader.h"

namespace mpiwatch {
namespace {

namespace fs = std::filesystem;

class SkippingClock : public Runtime {
 public:
  Time Now() override { return {.s = now_s_}; }
  void Sleep(double seconds) override { now_s_ += seconds + 1e-6; }
  std::unique_ptr<Doorbell> NewDoorbell() override {
    return SystemRuntime().NewDoorbell();
  }
  void StartThread(std::function<void()> body) override {
    SystemRuntime().StartThread(std::move(body));
  }

 private:
  double now_s_ = 0;
};

// From the lowest level up, and so with the root last.
std::vector<LeaderPost> FindPosts(const SimulatedJob& job) {
  std::vector<LeaderPost> posts;
  NodeRecord node = {.job_size = job.ranks()};
  node.ranks.resize(job.ranks_per_node);
  for (int number = 0; number < job.nodes; ++number) {
    for (int i = 0; i < job.ranks_per_node; ++i)
      node.ranks[i].rank = number * job.ranks_per_node + i;
    const std::optional<LeaderPost> post = FindPost(node);
    if (post && post->turn == 0) posts.push_back(*post);
  }
  std::ranges::stable_sort(posts, {}, &LeaderPost::level);
  return posts;
}

struct Work {
  double seconds = 0;
  std::optional<Report> report;
};

Work Lead(const SimulatedJob& job, const fs::path& directory, LeaderPost post) {
  const NodeRecord own = job.Record(0);
  SkippingClock clock;
  // The nodes that are well answer at once.
  const auto wake = [&](const Launch&,
                        const std::vector<const NodeRecord*>& nodes) {
    for (const NodeRecord* node : nodes) {
      if (node->elapsed_s < own.elapsed_s) continue;
      NodeRecord answer = *node;
      ++answer.requests_answered;
      ++answer.sequence;
      if (!JobDirectory(Disk(), directory).SendRecord(answer).ok())
        return false;
    }
    return true;
  };
  Leader leader(clock, {Disk(), directory}, Log(), post, wake);
  const absl::Time start = absl::Now();
  leader.TimedOut(own.timeout_s, own.elapsed_s);
  Work work;
  while (leader.SecondsToWake() < kNever) {
    clock.Sleep(leader.SecondsToWake());
    work.report = leader.WakeIfDue();
  }
  work.seconds = absl::ToDoubleSeconds(absl::Now() - start);
  return work;
}

bool IsRight(const SimulatedJob& job, const Report& report) {
  const Finding& first = report.findings[0];
  if (job.fault == Fault::kFrozenNode) {
    return first.kind == Kind::kNodeSilent &&
           first.nodes ==
               std::vector{job.Record(job.culprit() / job.ranks_per_node).name};
  }
  return job.fault == Fault::kRing
             ? first.kind == Kind::kDeadlock &&
                   std::ssize(first.ranks) == job.ranks()
             : first.kind == Kind::kRankStuck &&
                   first.ranks == std::vector{job.culprit()};
}

bool Measure(const SimulatedJob& job, const char* name,
             const fs::path& directory) {
  WriteRecords(job, directory);
  const std::vector<LeaderPost> posts = FindPosts(job);
  const auto lead_groups = [&] {
    double longest_s = 0;
    // One in a hundred is dead.
    for (size_t i = 0; i + 1 < posts.size(); ++i) {
      if (i % 100 != 1)
        longest_s = std::max(longest_s, Lead(job, directory, posts[i]).seconds);
    }
    absl::PrintF("%9d %-6s %8.2f %10.0f", job.ranks(), name, longest_s,
                 PeakMebibytes());
    return true;
  };
  const auto be_root = [&] {
    const Work work = Lead(job, directory, posts.back());
    const bool right = work.report && IsRight(job, *work.report);
    absl::PrintF(" %6.2f %8.0f%s\n", work.seconds, PeakMebibytes(),
                 right ? "" : "  WRONG");
    return right;
  };
  return InOwnProcess(lead_groups) && InOwnProcess(be_root);
}

}  // namespace
}  // namespace mpiwatch

int main(int argc, char** argv) {
  using mpiwatch::Fault;
  int nodes = 8192;
  if (argc > 2 || (argc > 1 && !absl::SimpleAtoi(argv[1], &nodes)) ||
      nodes < 100 || nodes > 16384) {
    absl::FPrintF(stderr, "usage: tree [NODES], from 100 to 16384\n");
    return 2;
  }
  absl::PrintF("    ranks hang   leader s leader MiB root s root MiB\n");
  const auto measure = [&](Fault fault, const char* name) {
    return mpiwatch::InScratchDirectory([&](const auto& directory) {
      return mpiwatch::Measure({.nodes = nodes, .fault = fault}, name,
                               directory);
    });
  };
  return measure(Fault::kStuckRank, "stuck") &&
                 measure(Fault::kFrozenNode, "frozen") &&
                 measure(Fault::kRing, "ring")
             ? 0
             : 1;
}
