#include "daemon/linked_launcher.h"

#include <unistd.h>

#include <memory>
#include <optional>
#include <string>

#include "base/text.h"
#include "gtest/gtest.h"

namespace mpiwatch {
namespace {

std::optional<int> StatusAfter(const std::string& output, int exit_status) {
  const auto link = std::make_unique<attach::LauncherLink>();
  link->exit_status = exit_status;
  link->exited = 1;
  testing::internal::CaptureStderr();
  base::WriteAll(STDERR_FILENO, output);
  const std::optional<int> status = LinkedLauncher(*link).ExitStatus();
  testing::internal::GetCapturedStderr();
  return status;
}

TEST(LinkedLauncher, SrunThatGaveUpOnItsStepHasNotSucceeded) {
  const std::string gave_up =
      std::string(1 << 20, '.') +
      "\nsrun: error: Timed out waiting for job step to complete\n";
  EXPECT_EQ(StatusAfter(gave_up, 0), std::nullopt);
  EXPECT_EQ(StatusAfter(gave_up, 137), 137);
  EXPECT_EQ(StatusAfter(gave_up + "the next step's output\n", 0), 0);
  EXPECT_EQ(StatusAfter("", 0), 0);
}

}  // namespace
}  // namespace mpiwatch
