#include "probe/cgroups.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "probe/counters.h"
#include "probe/files.h"
#include "probe/kept_files.h"
#include "probe/mounts.h"

namespace mpiwatch {
namespace {

// Version 1 spells "no limit" as a number near 2^63.
constexpr int64_t kNoMemoryLimit = int64_t{1} << 60;

bool Lists(absl::string_view list, absl::string_view word) {
  return absl::StrContains(absl::StrCat(",", list, ","),
                           absl::StrCat(",", word, ","));
}

// memory.stat is dear to read, so it is only near the limit.
int64_t ReadHeldBytes(const Cgroup& cgroup, int64_t limit_bytes) {
  const char* used =
      cgroup.version2 ? "/memory.current" : "/memory.usage_in_bytes";
  if (RereadNumber(cgroup.directory + used).value_or(0) < limit_bytes / 10 * 8)
    return 0;
  const std::string counts = ReadText(cgroup.directory + "/memory.stat");
  return FindNumber(counts, cgroup.version2 ? "anon" : "total_rss")
             .value_or(0) +
         FindNumber(counts, cgroup.version2 ? "shmem" : "total_shmem")
             .value_or(0);
}

}  // namespace

// A controller that is bound to a version 1 hierarchy is absent from version 2.
std::optional<Cgroup> FindMembership(absl::string_view memberships,
                                     absl::string_view controller) {
  std::optional<Cgroup> unified;
  for (const absl::string_view line : absl::StrSplit(memberships, '\n')) {
    const std::vector<std::string> fields =
        absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    if (Lists(fields[1], controller)) return Cgroup{.name = fields[2]};
    if (fields[0] == "0") unified = {.name = fields[2], .version2 = true};
  }
  return unified;
}

std::string SlurmJobOf(absl::string_view memberships) {
  absl::string_view parent;
  for (absl::string_view part :
       absl::StrSplit(memberships, absl::ByAnyChar("/\n"))) {
    if (absl::ConsumePrefix(&part, "job_")) return {part.begin(), part.end()};
    if (absl::EndsWith(parent, "slurmstepd.scope") && part != "system")
      return {part.begin(), part.end()};
    parent = part;
  }
  return "";
}

std::vector<Cgroup> FindCgroups(pid_t pid, const std::string& controller,
                                const std::string& root) {
  const std::string process = absl::StrCat(root, "/proc/", pid);
  const std::optional<Cgroup> own =
      FindMembership(ReadText(process + "/cgroup"), controller);
  if (!own) return {};
  for (const Mount& mount : ParseMountInfo(ReadText(process + "/mountinfo"))) {
    if (mount.file_system != (own->version2 ? "cgroup2" : "cgroup") ||
        (!own->version2 && !Lists(mount.options, controller))) {
      continue;
    }
    // A container may have only its own part of the hierarchy mounted.
    const absl::string_view top = absl::StripSuffix(mount.root, "/");
    absl::string_view below = absl::StripSuffix(own->name, "/");
    if (!absl::ConsumePrefix(&below, top) ||
        (!below.empty() && below[0] != '/')) {
      continue;
    }
    std::vector<Cgroup> levels;
    while (true) {
      const std::string name = absl::StrCat(top, below);
      levels.push_back({.name = name.empty() ? "/" : name,
                        .directory = absl::StrCat(root, mount.point, below),
                        .version2 = own->version2});
      if (below.empty()) return levels;
      below = below.substr(0, below.rfind('/'));
    }
  }
  return {};
}

std::optional<double> ReadThrottledSeconds(const Cgroup& cgroup,
                                           Quotas quotas) {
  const char* file = quotas == Quotas::kOwn ? "/cpu.stat" : "/cpu.stat.local";
  const std::optional<int64_t> time =
      FindNumber(RereadText(cgroup.directory + file),
                 cgroup.version2 ? "throttled_usec" : "throttled_time");
  if (!time) return std::nullopt;
  return static_cast<double>(*time) * (cgroup.version2 ? 1e-6 : 1e-9);
}

double ReadQuotaCpus(const Cgroup& cgroup) {
  const std::string& directory = cgroup.directory;
  const std::string text =
      cgroup.version2
          ? ReadText(directory + "/cpu.max")
          : absl::StrCat(ReadText(directory + "/cpu.cfs_quota_us"), " ",
                         ReadText(directory + "/cpu.cfs_period_us"));
  const std::vector<absl::string_view> words = SplitWords(text);
  double quota = 0;
  double period = 0;
  const bool limited = words.size() == 2 &&
                       absl::SimpleAtod(words[0], &quota) &&
                       absl::SimpleAtod(words[1], &period);
  return limited && quota > 0 && period > 0 ? quota / period : 0;
}

MemoryLimit ReadMemoryLimit(const std::vector<Cgroup>& cgroups) {
  MemoryLimit limit;
  const Cgroup* tightest = nullptr;
  for (const Cgroup& cgroup : cgroups) {
    const auto consider = [&](const char* file) {
      const int64_t bytes = RereadNumber(cgroup.directory + file).value_or(0);
      // Of equal limits the outer one is hit first.
      if (bytes > 0 && bytes < kNoMemoryLimit &&
          (tightest == nullptr || bytes <= limit.bytes)) {
        limit.bytes = bytes;
        tightest = &cgroup;
      }
    };
    consider(cgroup.version2 ? "/memory.max" : "/memory.limit_in_bytes");
    if (cgroup.version2) consider("/memory.high");
  }
  if (tightest == nullptr) return limit;
  const std::string& directory = tightest->directory;
  if (tightest->version2) {
    const std::string events = RereadText(directory + "/memory.events");
    limit.hits = FindNumber(events, "max").value_or(0) +
                 FindNumber(events, "high").value_or(0);
    limit.stalled_s = ParsePressure(RereadText(directory + "/memory.pressure"));
  } else {
    limit.hits = RereadNumber(directory + "/memory.failcnt").value_or(0) +
                 RereadNumber(directory + "/memory.memsw.failcnt").value_or(0);
  }
  limit.held_bytes = ReadHeldBytes(*tightest, limit.bytes);
  return limit;
}

}  // namespace mpiwatch
