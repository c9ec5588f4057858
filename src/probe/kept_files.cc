#include "probe/kept_files.h"

#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "probe/files.h"

namespace mpiwatch {
namespace {

bool IsWorthKeeping(int file) {
  // Any other file may be replaced, which an open descriptor would not show.
  struct statfs system = {};
  const bool is_made_at_each_reading =
      fstatfs(file, &system) == 0 &&
      (system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC ||
       system.f_type == CGROUP_SUPER_MAGIC ||
       system.f_type == CGROUP2_SUPER_MAGIC);
  // A new descriptor is the lowest free one, so three quarters stay free of
  // these. The job helper may follow hundreds of steps.
  return is_made_at_each_reading && file < sysconf(_SC_OPEN_MAX) / 4;
}

class KeptFiles {
 public:
  ~KeptFiles() {
    for (const auto& [path, file] : files_) close(file);
  }

  std::string Read(const std::string& path) {
    if (const auto kept = files_.find(path); kept != files_.end()) {
      lseek(kept->second, 0, SEEK_SET);
      absl::StatusOr<std::string> text = ReadRest(kept->second);
      if (text.ok()) return *std::move(text);
      // Its process, cgroup or link is gone. Another may have the name now.
      close(kept->second);
      files_.erase(kept);
    }
    const int file = OpenToRead(path);
    if (file < 0) return "";
    absl::StatusOr<std::string> text = ReadRest(file);
    if (text.ok() && IsWorthKeeping(file)) {
      files_[path] = file;
    } else {
      close(file);
    }
    return std::move(text).value_or("");
  }

 private:
  absl::flat_hash_map<std::string, int> files_;
};

}  // namespace

std::string RereadText(const std::string& path) {
  thread_local KeptFiles files;
  std::string text = files.Read(path);
  absl::StripAsciiWhitespace(&text);
  return text;
}

std::optional<int64_t> RereadNumber(const std::string& path) {
  return LeadingNumber(RereadText(path));
}

}  // namespace mpiwatch
