#ifndef MPIWATCH_TESTS_PROBE_FAKE_ROOT_H_
#define MPIWATCH_TESTS_PROBE_FAKE_ROOT_H_

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

namespace mpiwatch {

// A directory that stands in for "/", for hardware that this machine lacks.
class FakeRoot {
 public:
  FakeRoot() { EXPECT_NE(mkdtemp(path_.data()), nullptr); }
  ~FakeRoot() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }

  void Write(const std::string& name, const std::string& text) const {
    const std::filesystem::path file = path_ + name;
    std::filesystem::create_directories(file.parent_path());
    std::ofstream(file) << text << '\n';
  }

 private:
  std::string path_ = ::testing::TempDir() + "root-XXXXXX";
};

}  // namespace mpiwatch

#endif  // MPIWATCH_TESTS_PROBE_FAKE_ROOT_H_
