#include "cli/terminal.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "model/words.h"

namespace mpiwatch {
namespace {

constexpr size_t kBarWidth = 30;

bool IsUnderline(const std::string& line) {
  return !line.empty() && line.find_first_not_of('-') == std::string::npos;
}

}  // namespace

void Remark(const std::string& message) {
  absl::FPrintF(stderr, "mpiwatch: %s\n", Printable(message));
}

int Fail(const std::string& message) {
  Remark(message);
  return kExitError;
}

int Fail(const absl::Status& status) {
  return Fail(absl::StrCat(status.message()));
}

bool IsTerminal(int descriptor) {
  const char* type = std::getenv("TERM");
  return isatty(descriptor) && type != nullptr &&
         std::strcmp(type, "dumb") != 0;
}

std::string Coloured(const std::string& text, bool problem) {
  const char* refusal = std::getenv("NO_COLOR");
  if (!IsTerminal(STDOUT_FILENO) || (refusal != nullptr && *refusal != '\0')) {
    return text;
  }
  std::vector<std::string> lines = absl::StrSplit(text, '\n');
  for (size_t i = 0; i + 1 < lines.size(); ++i) {
    const char* style = nullptr;
    if (i == 0) {
      style = problem ? "1;31" : "1;32";
    } else if (lines[i].ends_with("<== look here")) {
      style = "31";
    } else if (IsUnderline(lines[i + 1]) || lines[i].starts_with("  Do this")) {
      style = "1";
    }
    if (style)
      lines[i] = absl::StrCat("\x1b[", style, "m", lines[i], "\x1b[0m");
  }
  return absl::StrJoin(lines, "\n");
}

int Print(const std::string& text, bool problem) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() ||
      std::fflush(stdout) != 0) {
    return Fail(
        absl::StrCat("cannot write the output: ", std::strerror(errno)));
  }
  return problem ? kExitProblem : kExitFine;
}

ProgressBar::ProgressBar(size_t total)
    : total_(total), shown_(IsTerminal(STDERR_FILENO)) {}

ProgressBar::~ProgressBar() {
  if (shown_) std::fputs("\r\x1b[K", stderr);
}

void ProgressBar::Advance() {
  ++done_;
  if (!shown_ || done_ * 100 / total_ == (done_ - 1) * 100 / total_) return;
  absl::FPrintF(stderr, "\r[%-*s] %d of %d reports", kBarWidth,
                std::string(done_ * kBarWidth / total_, '#'), done_, total_);
}

}  // namespace mpiwatch
