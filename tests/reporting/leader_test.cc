#include "reporting/leader.h"

#include "absl/strings/match.h"
#include "base/deadlines.h"
#include "diagnose/hangs/hung_jobs.h"
#include "exchange/disk.h"
#include "gtest/gtest.h"
#include "reporting/manual_runtime.h"
#include "scratch_directory.h"

namespace mpiwatch {
namespace {

// The real disk, on which the file "launch" takes a minute to read.
class SlowLaunchFile final : public FileSystem {
 public:
  explicit SlowLaunchFile(Runtime& runtime) : runtime_(runtime) {}

  absl::StatusOr<std::string> Read(const std::string& path,
                                   size_t most_bytes) override {
    if (absl::EndsWith(path, "/launch")) runtime_.Sleep(60);
    return Disk().Read(path, most_bytes);
  }
  absl::StatusOr<bool> MakeDirectory(const std::string& path) override {
    return Disk().MakeDirectory(path);
  }
  absl::Status Create(const std::string& directory, const std::string& name,
                      const Producer& produce) override {
    return Disk().Create(directory, name, produce);
  }
  absl::Status Rename(const std::string& directory, const std::string& from,
                      const std::string& to) override {
    return Disk().Rename(directory, from, to);
  }
  absl::Status Remove(const std::string& directory,
                      const std::string& name) override {
    return Disk().Remove(directory, name);
  }
  absl::StatusOr<std::string> ReadStart(const std::string& path,
                                        size_t bytes) override {
    return Disk().ReadStart(path, bytes);
  }
  absl::StatusOr<std::vector<std::string>> List(
      const std::string& directory) override {
    return Disk().List(directory);
  }
  bool Exists(const std::string& path) override { return Disk().Exists(path); }
  absl::Status Sync(const std::string& path) override {
    return Disk().Sync(path);
  }
  std::string Unique() override { return Disk().Unique(); }

 private:
  Runtime& runtime_;
};

TEST(Leader, ASlowReadingLeavesWokenNodesAllTheirTimeToAnswer) {
  StillJob job(12, 1);
  for (int rank = 1; rank < 12; ++rank) job.Collective(rank, kWorldComm, 5);
  job.nodes[0].elapsed_s -= StillJob::kLong;
  job.nodes[0].interval_s = 500;
  const ScratchDirectory scratch;
  ManualRuntime runtime;
  SlowLaunchFile files(runtime);
  JobDirectory directory(files, scratch.path() + "/mpiwatch-7");
  ASSERT_TRUE(directory.Create().ok());
  for (const NodeRecord& node : job.nodes)
    ASSERT_TRUE(directory.SendRecord(node).ok());

  bool woken = false;
  Leader root(runtime, directory, Log(), {.nodes = 12},
              [&](const Launch&, const auto&) { return woken = true; });
  root.TimedOut(StillJob::kTimeout, job.nodes[1].elapsed_s);
  while (!woken && root.SecondsToWake() < kNever) {
    runtime.Sleep(root.SecondsToWake() + 1e-6);
    root.WakeIfDue();
  }
  ASSERT_TRUE(woken);
  EXPECT_NEAR(root.SecondsToWake(), deadline::kStatusAnswer, 1e-6);
}

}  // namespace
}  // namespace mpiwatch
