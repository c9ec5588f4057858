#include "exchange/spawned_worlds.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "exchange/job_directory.h"
#include "model/calls.h"

namespace mpiwatch {
namespace {

SpawnedWorld ToSpawnedWorld(ReportHead head) {
  constexpr size_t kMostFindings = 2;
  std::erase_if(head.findings, [](const Finding& finding) {
    return finding.severity == Severity::kNote;
  });
  head.findings.resize(std::min(head.findings.size(), kMostFindings));
  return {.id = head.job.id,
          .program = head.job.program,
          .ranks = head.job.ranks,
          .started_unix_time = head.job.unix_time - head.job.elapsed_s,
          .hung = head.outcome == Outcome::kHung,
          .crashed = head.outcome == Outcome::kCrashed,
          .findings = std::move(head.findings)};
}

}  // namespace

bool HasSpawned(const NodeRecord& record) {
  return std::ranges::any_of(record.sites, [](const CallSite& site) {
    return TraitsOf(site.call).spawns;
  });
}

void SpawnedWorlds::Notice(const NodeRecord& record) {
  job_spawns_ |= HasSpawned(record);
}

std::optional<std::vector<SpawnedWorld>> SpawnedWorlds::Read(
    FileSystem& files, const std::string& directory) {
  if (!job_spawns_) return std::nullopt;
  const std::filesystem::path own = directory;
  const std::string parent = own.parent_path();
  const std::string stem = own.filename().string() + "-spawn-";
  bool changed = false;
  for (const std::string& name :
       files.List(parent).value_or(std::vector<std::string>())) {
    if (!name.starts_with(stem)) continue;
    const auto known = known_.find(name);
    if (known != known_.end() && known->second.edition.final()) continue;
    absl::StatusOr<ReportHead> head = ReadReportHead(
        files, absl::StrCat(parent, "/", name, "/", kReportFile));
    if (!head.ok() || (known != known_.end() &&
                       known->second.edition.number == head->edition.number))
      continue;
    known_[name] = {head->edition, ToSpawnedWorld(*head)};
    changed = true;
  }
  if (!changed) return std::nullopt;
  std::vector<SpawnedWorld> worlds;
  worlds.reserve(known_.size());
  for (const auto& [name, known] : known_) worlds.push_back(known.world);
  return worlds;
}

}  // namespace mpiwatch
