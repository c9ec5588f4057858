#include "probe/kept_files.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <thread>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "probe/fake_root.h"
#include "probe/files.h"

namespace mpiwatch {
namespace {

size_t CountDescriptors() { return ListDirectory("/proc/self/fd").size(); }

TEST(KeptFiles, ACounterIsReadAfreshAndClosedWithItsThread) {
  const size_t before = CountDescriptors();
  std::thread([&] {
    const auto reads = FindNumber(RereadText("/proc/self/io"), "syscr");
    EXPECT_GT(FindNumber(RereadText("/proc/self/io"), "syscr"), reads);
    EXPECT_EQ(CountDescriptors(), before + 1);
  }).join();
  EXPECT_EQ(CountDescriptors(), before);
}

TEST(KeptFiles, AProcessThatIsGoneLeavesNothing) {
  const pid_t child = fork();
  if (child == 0) _exit(pause());
  const std::string path = absl::StrCat("/proc/", child, "/stat");
  const size_t before = CountDescriptors();
  EXPECT_EQ(RereadNumber(path), child);
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  EXPECT_EQ(RereadText(path), "");
  EXPECT_EQ(CountDescriptors(), before);
}

TEST(KeptFiles, AnOrdinaryFileMayBeReplaced) {
  const FakeRoot root;
  const std::string path = root.path() + "/count";
  root.Write("/count", "1");
  EXPECT_EQ(RereadNumber(path), 1);
  root.Write("/new", "2");
  ASSERT_EQ(rename((root.path() + "/new").c_str(), path.c_str()), 0);
  EXPECT_EQ(RereadNumber(path), 2);
}

TEST(KeptFiles, MostDescriptorsStayFree) {
  const auto read_many = [] {
    const rlimit limit = {128, 128};
    setrlimit(RLIMIT_NOFILE, &limit);
    std::string path = "/proc/self/stat";
    for (int i = 0; i < 100; ++i, path.insert(0, "/")) {
      if (RereadNumber(path) != getpid()) _exit(1);
    }
    _exit(CountDescriptors() <= 40 ? 0 : 2);
  };
  EXPECT_EXIT(read_many(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace mpiwatch
