#include "simulator/memory_files.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "exchange/threads.h"

namespace mpiwatch::simulator {
namespace {

constexpr int kOperationsOfAFile = 3;

std::pair<std::string, std::string> SplitPath(const std::string& path) {
  const size_t slash = path.rfind('/');
  return {path.substr(0, slash), path.substr(slash + 1)};
}

absl::Status Missing() {
  return absl::NotFoundError("No such file or directory");
}
absl::Status InputOutputError() {
  return absl::UnknownError("Input/output error");
}

}  // namespace

void FileClient::HangFor(double seconds) {
  hangs_until_s_ = std::max(hangs_until_s_, Now() + seconds);
  ever_failed_ = true;
}

void FileClient::FailWritesFor(double seconds, absl::Status error) {
  writes_fail_until_s_ = std::max(writes_fail_until_s_, Now() + seconds);
  write_error_ = std::move(error);
  ever_failed_ = true;
}

void FileClient::FailAllFor(double seconds) {
  FailWritesFor(seconds, InputOutputError());
  reads_fail_until_s_ = std::max(reads_fail_until_s_, Now() + seconds);
}

// They still take their turns, but each with a share of the latency.
void FileClient::Overlap(size_t count,
                         const std::function<void(size_t)>& operation) {
  if (scheduler_ != nullptr && LaunchFor(count) != std::launch::deferred)
    overlapping_ = &scheduler_->running();
  for (size_t i = 0; i < count; ++i) operation(i);
  overlapping_ = nullptr;
}

double FileClient::SecondsOnLimitedServer(int operations) {
  const double queued_s = std::max(0.0, server_.busy_until_s - Now());
  const double served_s = operations / options_.operations_per_s;
  server_.operations += operations;
  server_.busy_until_s = Now() + queued_s + served_s;
  const double at_once =
      overlapping_ == &scheduler_->running() ? kMostAtOnce : 1;
  return std::max(served_s,
                  (queued_s + operations * options_.latency_s) / at_once);
}

absl::Status FileClient::Begin(const std::string& name, Access access,
                               int operations) {
  if (on_operation) on_operation(name);
  if (scheduler_ != nullptr) {
    Random& random = scheduler_->random();
    scheduler_->Wait(
        options_.operations_per_s > 0
            ? SecondsOnLimitedServer(operations)
            : options_.latency_s *
                  (random.Chance(0.02) ? 20 : random.Between(0.5, 1.5)));
    while (Now() < hangs_until_s_) scheduler_->Wait(hangs_until_s_ - Now());
  }
  if (access == Access::kWrite)
    return Now() < writes_fail_until_s_ ? write_error_ : absl::OkStatus();
  return Now() < reads_fail_until_s_ ? InputOutputError() : absl::OkStatus();
}

FileServer::Directory* FileClient::Change(const std::string& directory) {
  caches_.erase(directory);
  const auto found = server_.directories.find(directory);
  if (found != server_.directories.end()) return &found->second;
  caches_.erase(SplitPath(directory).first);  // Its handle has gone stale.
  return nullptr;
}

std::optional<FileServer::Content> FileClient::Lookup(const std::string& path,
                                                      double hit_s) {
  const auto [directory, name] = SplitPath(path);
  const auto folder = server_.directories.find(directory);
  std::optional<FileServer::Content> truth;
  if (folder != server_.directories.end()) {
    if (const auto file = folder->second.find(name);
        file != folder->second.end())
      truth = file->second;
  }
  if (options_.name_cache_s == 0) return truth;
  auto& cached = caches_[directory].lookups[name];
  if (Now() - cached.at_s >= (cached.value ? hit_s : options_.name_cache_s))
    cached = {truth, Now()};
  return cached.value;
}

absl::StatusOr<bool> FileClient::MakeDirectory(const std::string& path) {
  const auto [parent, name] = SplitPath(path);
  const absl::Status status = Begin(name, Access::kWrite);
  if (server_.directories.contains(path)) {
    caches_[parent].lookups.erase(name);
    return false;
  }
  if (!status.ok()) return status;
  FileServer::Directory* folder = Change(parent);
  if (folder == nullptr) return Missing();
  (*folder)[name] = nullptr;
  server_.directories[path];
  caches_.erase(path);
  return true;
}

absl::Status FileClient::Create(const std::string& directory,
                                const std::string& name,
                                const Producer& produce) {
  std::string content;
  absl::Status status =
      produce([&](std::string_view piece) { content += piece; });
  status.Update(Begin(name, Access::kWrite, kOperationsOfAFile));
  if (!status.ok()) return status;
  const auto found = server_.directories.find(directory);
  if (found != server_.directories.end() && found->second.contains(name))
    return absl::AlreadyExistsError("File exists");
  FileServer::Directory* folder = Change(directory);
  if (folder == nullptr) return Missing();
  (*folder)[name] = std::make_shared<std::string>(std::move(content));
  return absl::OkStatus();
}

absl::Status FileClient::Rename(const std::string& directory,
                                const std::string& from,
                                const std::string& to) {
  // A new name takes no room, so a full file system can rename.
  if (absl::Status status = Begin(to, Access::kWrite);
      !status.ok() && !absl::IsResourceExhausted(status))
    return status;
  FileServer::Directory* folder = Change(directory);
  if (folder == nullptr || !folder->contains(from)) return Missing();
  const FileServer::Content content = (*folder)[to] =
      folder->extract(from).mapped();
  if (content == nullptr) {
    caches_.erase(directory + "/" + from);
    server_.directories[directory + "/" + to] =
        std::move(server_.directories.extract(directory + "/" + from).mapped());
  } else if (server_.on_rename) {
    server_.on_rename(directory, to, *content);
  }
  return absl::OkStatus();
}

absl::Status FileClient::Remove(const std::string& directory,
                                const std::string& name) {
  // Even a full file system can remove.
  if (absl::Status status = Begin(name, Access::kRead); !status.ok())
    return status;
  FileServer::Directory* folder = Change(directory);
  if (folder == nullptr || folder->erase(name) == 0) return Missing();
  server_.directories.erase(directory + "/" + name);
  return absl::OkStatus();
}

absl::StatusOr<std::string> FileClient::Read(const std::string& path, size_t) {
  return ReadStart(path, std::string::npos);
}

absl::StatusOr<std::string> FileClient::ReadStart(const std::string& path,
                                                  size_t bytes) {
  if (absl::Status status =
          Begin(SplitPath(path).second, Access::kRead, kOperationsOfAFile);
      !status.ok())
    return status;
  const std::optional<FileServer::Content> content =
      Lookup(path, options_.content_cache_s);
  if (!content || *content == nullptr) return Missing();
  return (*content)->substr(0, bytes);
}

absl::StatusOr<std::vector<std::string>> FileClient::List(
    const std::string& directory) {
  const auto listed = server_.directories.find(directory);
  const size_t names =
      listed == server_.directories.end() ? 0 : listed->second.size();
  if (absl::Status status =
          Begin("", Access::kRead, 1 + static_cast<int>(names / 100));
      !status.ok())
    return status;
  const auto folder = server_.directories.find(directory);
  if (!Lookup(directory, 0) || folder == server_.directories.end())
    return Missing();
  Cached<std::vector<std::string>>& listing = caches_[directory].listing;
  if (Now() - listing.at_s >= options_.name_cache_s) {
    listing = {.at_s = Now()};
    for (const auto& [name, content] : folder->second)
      listing.value.push_back(name);
  }
  return listing.value;
}

bool FileClient::Exists(const std::string& path) {
  return Begin(SplitPath(path).second, Access::kRead).ok() &&
         Lookup(path, options_.name_cache_s).has_value();
}

absl::Status FileClient::Sync(const std::string& path) {
  return ReadStart(path, 0).status();
}

std::string FileClient::Unique() { return absl::StrCat(++server_.names_made); }

}  // namespace mpiwatch::simulator
