#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "probe/files.h"

namespace mpiwatch {

int RunPreloaded(const std::vector<std::string>& command) {
  const std::filesystem::path program = ReadLink("/proc/self/exe");
  std::string preload =
      program.parent_path().parent_path() / "lib/libmpiwatch.so";
  if (access(preload.c_str(), R_OK) != 0) {
    return Fail(
        absl::StrCat("cannot use ", preload, ": ", std::strerror(errno)));
  }
  if (preload.find_first_of(": ") != std::string::npos) {
    return Fail("LD_PRELOAD cannot hold a path with a space or a colon: move " +
                preload);
  }
  // What is preloaded already stays first: a sanitizer insists on that.
  if (const char* others = std::getenv("LD_PRELOAD"); others && *others) {
    preload = std::strstr(others, "libmpiwatch.so") != nullptr
                  ? others
                  : absl::StrCat(others, ":", preload);
  }
  setenv("LD_PRELOAD", preload.c_str(), 1);

  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& word : command) {
    arguments.push_back(const_cast<char*>(word.c_str()));
  }
  arguments.push_back(nullptr);
  execvp(arguments[0], arguments.data());
  return Fail(
      absl::StrCat("cannot run \"", command[0], "\": ", std::strerror(errno)));
}

}  // namespace mpiwatch
