#include "daemon/launch_inquiry.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "model/host_list.h"
#include "model/standstill.h"
#include "probe/files.h"
#include "probe/full_pipe.h"
#include "probe/launch.h"
#include "probe/launch_complaints.h"
#include "probe/launcher_waits.h"
#include "probe/process.h"

namespace mpiwatch {
namespace {

// "4711.0", or empty. The ids of the batch script's step, and of salloc's
// shell, are near 2^32: those hold nothing back.
std::string EnclosingStep() {
  const char* job = getenv("SLURM_JOB_ID");
  const char* step = getenv("SLURM_STEP_ID");
  int32_t number = 0;
  return job != nullptr && step != nullptr && absl::SimpleAtoi(step, &number) &&
                 number >= 0
             ? absl::StrCat(job, ".", number)
             : "";
}

// Lines such as "node01 slots=4" and "node01:4".
std::vector<std::string> ReadHostFile(const std::string& path) {
  std::vector<std::string> hosts;
  // A pipe would block, and take its lines from the launcher.
  if (struct stat status = {};
      stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode))
    return hosts;
  const std::string text = ReadText(path);
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const std::vector<absl::string_view> words =
        SplitWords(line.substr(0, line.find_first_of("#:")));
    if (!words.empty()) hosts.emplace_back(words[0]);
  }
  return hosts;
}

}  // namespace

void LaunchInquiry::NoteHostFile(const std::vector<std::string>& arguments) {
  const std::string file = FindHostFile(arguments);
  if (file.empty()) return;
  host_file_ = std::filesystem::path(
                   ReadLink(absl::StrCat("/proc/", launcher_, "/cwd"))) /
               file;
}

bool LaunchInquiry::Update(LaunchStage stage, double timeout_s, double now_s,
                           Launch& launch) {
  const double age_s = now_s - started_s_;
  if (stage == LaunchStage::kFailed) {
    complaints_ = ParseComplaints(ReadOutput());
  } else if (now_s - looked_at_s_ >= std::min(timeout_s / 8, 5.0)) {
    looked_at_s_ = now_s;
    unread_ = LookAtOutput(now_s);
    // It takes a scan of /proc. Once ranks are there, it can only explain why
    // others are not, and that is asked at the timeout.
    const bool due = stage == LaunchStage::kNoRankYet
                         ? now_s - children_seen_at_s_ >= age_s / 8
                         : now_s - children_seen_at_s_ >= timeout_s / 4 &&
                               age_s < 2 * timeout_s;
    if (due) LookAtChildren(launch, now_s);
  } else {
    return false;
  }
  std::vector<LaunchTrouble> troubles = complaints_;
  if (unread_ && unread_->seconds >= timeout_s / 2)
    troubles.push_back(*unread_);
  // A wait that was seen once may have been brief.
  std::ranges::copy_if(
      waits_, std::back_inserter(troubles),
      [](const LaunchTrouble& wait) { return wait.seconds > 0; });
  if (troubles.empty() && launch.troubles.empty()) return false;
  launch.troubles = std::move(troubles);
  std::vector<std::string> named = ReadHostFile(host_file_);
  named.insert(named.end(), logins_.begin(), logins_.end());
  launch.named_nodes = FormatHosts(std::move(named));
  return true;
}

bool LaunchInquiry::LauncherGaveUp() const {
  return SaysThatSrunGaveUp(ReadOutput(Part::kEnd));
}

// Only a file can be read again. At a terminal, the user has seen it.
std::string LaunchInquiry::ReadOutput(Part part) const {
  const int64_t most_bytes = part == Part::kStart ? 256 << 10 : 256;
  struct stat status = {};
  if (fstat(STDERR_FILENO, &status) != 0 || !S_ISREG(status.st_mode)) return "";
  const int file = open("/proc/self/fd/2", O_RDONLY | O_CLOEXEC);
  if (file < 0) return "";
  const int64_t from = std::max<int64_t>(
      stderr_bytes_, part == Part::kEnd ? status.st_size - most_bytes : 0);
  std::string text(most_bytes, '\0');
  text.resize(
      std::max<ssize_t>(pread(file, text.data(), text.size(), from), 0));
  close(file);
  return text;
}

void LaunchInquiry::LookAtChildren(const Launch& launch, double now_s) {
  children_seen_at_s_ = now_s;
  const std::string output = ReadOutput();
  complaints_ = ParseComplaints(output);
  // The user's own srun may simply be queued behind other steps.
  LauncherWaits seen = ReadLauncherWaits(
      launcher_, launch.launcher == "srun" ? "" : EnclosingStep());
  logins_.insert(seen.logins.begin(), seen.logins.end());
  waits_ = std::move(seen.waits);
  if (const std::optional<std::string> host = FindPendingPrompt(output);
      host && !seen.logins.empty() &&
      std::ranges::count(waits_, Obstacle::kPrompt, &LaunchTrouble::obstacle) ==
          0) {
    waits_.insert(waits_.begin(), {Obstacle::kPrompt, "ssh"});
    if (!host->empty()) waits_[0].nodes = {*host};
  }
  const std::map<Obstacle, double> earlier = std::exchange(waits_since_s_, {});
  for (LaunchTrouble& wait : waits_) {
    const auto known = earlier.find(wait.obstacle);
    const double since_s = known != earlier.end() ? known->second : now_s;
    waits_since_s_[wait.obstacle] = since_s;
    wait.seconds = now_s - since_s;
  }
}

std::optional<LaunchTrouble> LaunchInquiry::LookAtOutput(double now_s) {
  const int descriptor = IsFullPipe(launcher_, STDOUT_FILENO)   ? STDOUT_FILENO
                         : IsFullPipe(launcher_, STDERR_FILENO) ? STDERR_FILENO
                                                                : 0;
  if (descriptor == 0) {
    clog_.reset();
    return std::nullopt;
  }
  if (!clog_ || clog_->descriptor != descriptor)
    clog_ = {descriptor, FindPipeReaders(launcher_, descriptor), 0, now_s};
  // A pipe with a slow reader is always full too.
  uint64_t moved_bytes =
      clog_->readers.empty() ? ReadIoBytes(launcher_).written : 0;
  for (const pid_t reader : clog_->readers)
    moved_bytes += ReadIoBytes(reader).all;
  if (std::exchange(clog_->moved_bytes, moved_bytes) != moved_bytes)
    clog_->since_s = now_s;
  LaunchTrouble unread = {
      .obstacle = Obstacle::kUnreadOutput,
      .subject = descriptor == STDOUT_FILENO ? kStandardOutput : kStandardError,
      .seconds = now_s - clog_->since_s};
  if (!clog_->readers.empty()) {
    const pid_t reader = clog_->readers.back();
    unread.reader =
        absl::StrCat("process ", reader, " (",
                     ReadProcessStat(reader).value_or(ProcessStat()).name, ")");
  }
  return unread;
}

}  // namespace mpiwatch
