#include "probe/mounts.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "probe/files.h"

namespace mpiwatch {
namespace {

// The kernel escapes exactly these four characters in a path.
std::string Unescape(absl::string_view path) {
  return absl::StrReplaceAll(
      path,
      {{"\\040", " "}, {"\\011", "\t"}, {"\\012", "\n"}, {"\\134", "\\"}});
}

bool Holds(absl::string_view point, absl::string_view path) {
  return absl::StartsWith(path, point) &&
         (absl::EndsWith(point, "/") || path.size() == point.size() ||
          path[point.size()] == '/');
}

}  // namespace

std::vector<Mount> ParseMountInfo(absl::string_view text) {
  constexpr int kFixedFields = 6;
  std::vector<Mount> mounts;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const std::vector<absl::string_view> words = absl::StrSplit(line, ' ');
    if (words.size() < kFixedFields || !absl::StartsWith(words[4], "/"))
      continue;
    // A dash ends the optional fields. Type, source and options follow.
    const auto dash = std::find(words.begin() + kFixedFields, words.end(), "-");
    if (words.end() - dash < 4) continue;
    mounts.push_back({.point = Unescape(words[4]),
                      .file_system = static_cast<std::string>(dash[1]),
                      .root = Unescape(words[3]),
                      .options = static_cast<std::string>(dash[3])});
  }
  return mounts;
}

std::vector<Mount> ReadMounts(pid_t pid) {
  return ParseMountInfo(ReadText(absl::StrCat("/proc/", pid, "/mountinfo")));
}

const Mount* FindMount(const std::vector<Mount>& mounts,
                       absl::string_view path) {
  const Mount* best = nullptr;
  for (const Mount& mount : mounts) {
    // Of two mounts at one point, the later covers the earlier.
    if (Holds(mount.point, path) &&
        (best == nullptr || mount.point.size() >= best->point.size())) {
      best = &mount;
    }
  }
  return best;
}

}  // namespace mpiwatch
