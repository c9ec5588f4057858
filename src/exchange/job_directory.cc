#include "exchange/job_directory.h"

#include <algorithm>
#include <functional>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "exchange/threads.h"
#include "model/json.h"

namespace mpiwatch {
namespace {

constexpr char kRecordSuffix[] = ".json";
constexpr char kEndedRecordSuffix[] = ".ended.json";
constexpr char kLaunch[] = "launch";
constexpr char kRequest[] = "request";
constexpr char kLease[] = "lease";
// How reports without an edition were marked as final.
constexpr char kFinalMark[] = "final";
constexpr size_t kMostNoteBytes = 1 << 20;
constexpr size_t kRecordsInABatch = 128;
constexpr size_t kUsualHeadBytes = 32 << 10;

bool IsRecord(const std::string& name) { return name.ends_with(kRecordSuffix); }

std::string KeyOf(const std::string& name) {
  return name.substr(0, name.rfind('.'));
}

void StandInForLastRecord(NodeRecord& record) {
  ++record.sequence;
  record.done = record.last_record_lost = true;
  for (RankRecord& rank : record.ranks) rank.standstill.reset();
}

std::string DigestName(int level, int group) {
  return absl::StrCat("digest-", level, "-", group);
}

std::string NameForKey(const char* prefix, const std::string& key) {
  return absl::StrCat(prefix, absl::Hex(base::HashText(key), absl::kZeroPad16));
}

}  // namespace

absl::StatusOr<ReportHead> ReadReportHead(FileSystem& files,
                                          const std::string& path) {
  absl::StatusOr<std::string> text = files.ReadStart(path, kUsualHeadBytes);
  if (absl::IsNotFound(text.status())) return text.status();
  if (text.ok()) {
    absl::StatusOr<ReportHead> head = ParseReportHead(*text);
    if (head.ok()) return head;
  }
  text = files.Read(path, kMostReportBytes);
  if (!text.ok()) return text.status();
  return ParseReportHead(*text);
}

JobDirectory JobDirectory::Run(int number) const {
  return {*files_, number == 1 ? path_ : absl::StrCat(path_, "-", number)};
}

absl::Status JobDirectory::Create() const {
  absl::Status finished = absl::AlreadyExistsError("its report is final");
  absl::StatusOr<bool> made = files_->MakeDirectory(path_);
  if (made.ok() && !*made && IsFinal()) return finished;
  if (made.ok()) made = files_->MakeDirectory(Nodes());
  if (!made.ok()) return made.status();
  // The job may have ended since we looked, or a cache may have hidden that.
  if (*made && IsFinal()) {
    files_->Remove(path_, "nodes").IgnoreError();
    return finished;
  }
  // NFS remembers for up to a minute that a file was missing.
  for (const char* name : {kLaunch, kRequest, kLease})
    files_->CreateWith(Nodes(), name, "").IgnoreError();
  return absl::OkStatus();
}

bool JobDirectory::Exists() const { return files_->Exists(path_); }

bool JobDirectory::HasRecords() const { return files_->Exists(Nodes()); }

bool JobDirectory::HasRecordFiles() const {
  const absl::StatusOr<std::vector<std::string>> names = files_->List(Nodes());
  return names.ok() && std::ranges::any_of(*names, IsRecord);
}

absl::Status JobDirectory::SendRecord(const NodeRecord& record) {
  return files_->Replace(Nodes(), record.key + kRecordSuffix, ToJson(record));
}

absl::Status JobDirectory::MarkLastRecordLost(const std::string& key) const {
  return files_->Rename(Nodes(), key + kRecordSuffix, key + kEndedRecordSuffix);
}

absl::StatusOr<std::optional<NodeRecord>> JobDirectory::ParseIfChanged(
    const absl::StatusOr<std::string>& json, Seen& seen) {
  if (!json.ok()) {
    seen = {.damage = absl::IsNotFound(json.status())
                          ? ""
                          : absl::StrCat(json.status().message())};
    return json.status();
  }
  const size_t hash = std::hash<std::string>()(*json);
  if (seen.hash == hash) return std::nullopt;
  absl::StatusOr<NodeRecord> record = ParseNodeRecord(*json);
  seen = {hash, record.ok() && record->done && !record->tasks,
          absl::StrCat(record.status().message())};
  if (!record.ok()) return record.status();
  return *std::move(record);
}

absl::StatusOr<RecordNews> JobDirectory::ReceiveRecords() {
  const absl::StatusOr<std::vector<std::string>> names = files_->List(Nodes());
  if (!names.ok()) return names.status();
  struct File {
    const std::string& name;
    Seen& seen;
    absl::StatusOr<std::optional<NodeRecord>> record;
  };
  std::vector<File> files;
  for (const std::string& name : *names) {
    if (IsRecord(name) && !seen_[name].last)
      files.push_back({name, seen_[name], std::nullopt});
  }
  // Many threads wait for the file server, but only two take CPUs from the job.
  for (size_t first = 0; first < files.size(); first += kRecordsInABatch) {
    std::vector<absl::StatusOr<std::string>> texts(
        std::min(kRecordsInABatch, files.size() - first));
    files_->Overlap(texts.size(), [&](size_t i) {
      texts[i] =
          files_->Read(Nodes() + "/" + files[first + i].name, kMostRecordBytes);
    });
    ShareOut(texts.size(), 2, [&](size_t i) {
      File& file = files[first + i];
      file.record = ParseIfChanged(texts[i], file.seen);
    });
  }

  RecordNews news;
  for (auto& [name, seen, record] : files) {
    if (!seen.damage.empty()) {
      news.skipped.push_back(
          absl::StrCat("nodes/", name, " was skipped: ", seen.damage));
    } else if (record.ok() && record->has_value()) {
      if (name.ends_with(kEndedRecordSuffix)) StandInForLastRecord(**record);
      news.changed.push_back(**std::move(record));
    } else if (record.ok()) {
      news.unchanged.push_back(KeyOf(name));
    }
  }
  return news;
}

absl::StatusOr<std::string> JobDirectory::ReadNote(const char* name) const {
  return files_->Read(Nodes() + "/" + name, kMostNoteBytes);
}

absl::Status JobDirectory::SendRequest(Request::Kind kind) {
  // Not every node may have seen an order to abort yet, so it stands unless the
  // job has moved on.
  if (const std::optional<Request> earlier =
          ReadRequest().value_or(std::nullopt);
      earlier && earlier->kind == Request::kAbort) {
    const absl::StatusOr<Report> report = ReadReport();
    if (!report.ok() || report->outcome != Outcome::kRunning)
      kind = Request::kAbort;
  }
  return files_->Replace(
      Nodes(), kRequest,
      absl::StrCat(std::string(1, kind), " ", files_->Unique(), "\n"));
}

absl::StatusOr<std::optional<Request>> JobDirectory::ReadRequest() {
  const absl::StatusOr<std::string> text = ReadNote(kRequest);
  if (!text.ok() && !absl::IsNotFound(text.status())) return text.status();
  if (!text.ok() || text->empty()) return std::nullopt;
  return Request{static_cast<Request::Kind>(text->front()), *text};
}

absl::Status JobDirectory::WriteLease(const Lease& lease) {
  return files_->Replace(Nodes(), kLease, ToJson(lease));
}

absl::StatusOr<Lease> JobDirectory::ReadLease() {
  const absl::StatusOr<std::string> json = ReadNote(kLease);
  if (!json.ok()) return json.status();
  if (json->empty()) return absl::NotFoundError("nobody has taken it");
  return ParseLease(*json);
}

std::vector<std::string> JobDirectory::ListRecords() const {
  std::vector<std::string> keys;
  for (const std::string& name :
       files_->List(Nodes()).value_or(std::vector<std::string>())) {
    if (IsRecord(name)) keys.push_back(KeyOf(name));
  }
  std::ranges::sort(keys);
  return keys;
}

absl::StatusOr<NodeRecord> JobDirectory::ReadRecord(
    const std::string& key) const {
  // A key may come from a digest, which anybody may have written.
  if (absl::StrContains(key, '/')) return absl::NotFoundError("no such node");
  const absl::StatusOr<std::string> json =
      files_->Read(Nodes() + "/" + key + kRecordSuffix, kMostRecordBytes);
  if (!json.ok()) return json.status();
  return ParseNodeRecord(*json);
}

void JobDirectory::ReserveDigest(int level, int group) const {
  files_->CreateWith(Nodes(), DigestName(level, group), "").IgnoreError();
}

absl::Status JobDirectory::WriteDigest(int level, int group,
                                       const Digest& digest) const {
  return files_->Replace(Nodes(), DigestName(level, group), ToJson(digest));
}

absl::StatusOr<Digest> JobDirectory::ReadDigest(int level, int group) const {
  const absl::StatusOr<std::string> json =
      files_->Read(Nodes() + "/" + DigestName(level, group), kMostRecordBytes);
  if (!json.ok()) return json.status();
  if (json->empty()) return absl::NotFoundError("it is only reserved");
  return ParseDigest(*json);
}

absl::Status JobDirectory::WriteLaunch(const Launch& launch) const {
  return files_->Replace(Nodes(), kLaunch, ToJson(launch));
}

std::optional<Launch> JobDirectory::ReadLaunch() const {
  absl::StatusOr<Launch> launch = ParseLaunch(ReadNote(kLaunch).value_or(""));
  return launch.ok() ? std::optional(*std::move(launch)) : std::nullopt;
}

absl::Status JobDirectory::Claim(const std::string& key) const {
  return files_->CreateWith(Nodes(), NameForKey("claim-", key), "");
}

absl::Status JobDirectory::SettleClaim(const std::string& key,
                                       bool printed) const {
  return printed ? files_->CreateWith(Nodes(), NameForKey("printed-", key), "")
                 : files_->Remove(Nodes(), NameForKey("claim-", key));
}

bool JobDirectory::WasPrinted(const std::string& key) const {
  return files_->Exists(Nodes() + "/" + NameForKey("printed-", key));
}

// A report of the first release has no edition. It is final if it is marked so,
// or has no records beside it.
void JobDirectory::CompleteEdition(Edition& edition) const {
  if (edition.number == 0 &&
      (files_->Exists(Nodes() + "/" + kFinalMark) || !HasRecords()))
    edition.stage = Stage::kFinal;
}

absl::StatusOr<ReportHead> JobDirectory::ReadHead() const {
  absl::StatusOr<ReportHead> head =
      ReadReportHead(*files_, path_ + "/" + kReportFile);
  if (head.ok()) CompleteEdition(head->edition);
  return head;
}

absl::StatusOr<Report> JobDirectory::ReadReport() const {
  const absl::StatusOr<std::string> json =
      files_->Read(path_ + "/" + kReportFile, kMostReportBytes);
  if (!json.ok()) return json.status();
  absl::StatusOr<Report> report = ParseReport(*json);
  if (report.ok()) CompleteEdition(report->edition);
  return report;
}

// A report that we cannot make sense of belongs to an earlier job too, if it
// has no records beside it.
bool JobDirectory::IsFinal() const {
  const absl::StatusOr<ReportHead> head = ReadHead();
  if (head.ok()) return head->edition.final();
  return IsUnusableContent(head.status()) && !HasRecords();
}

// The user may have put files of their own there.
absl::Status JobDirectory::Remove() const {
  const std::string aside = ".nodes." + files_->Unique();
  files_->Rename(path_, "nodes", aside).IgnoreError();
  const absl::StatusOr<std::vector<std::string>> names = files_->List(path_);
  if (!names.ok()) return names.status();
  absl::Status status;
  bool all_ours = true;
  for (const std::string& name : *names) {
    const bool ours = name == aside || name == "nodes" || name == kReportFile ||
                      name == "report.txt" || name == "report.html" ||
                      name.starts_with(".report.");
    if (ours) status.Update(files_->Remove(path_, name));
    all_ours &= ours;
  }
  if (!all_ours || !status.ok()) return status;
  const size_t slash = path_.rfind('/');
  return files_->Remove(path_.substr(0, std::max<size_t>(slash, 1)),
                        path_.substr(slash + 1));
}

absl::Status JobDirectory::RemoveRecords() const {
  // The report must be on the disk before its sources leave it.
  absl::Status status = files_->Sync(path_ + "/" + kReportFile);
  // Moved aside first, so that a late writer cannot put anything back.
  const std::string aside = ".nodes." + files_->Unique();
  if (status.ok()) status = files_->Rename(path_, "nodes", aside);
  return status.ok() ? files_->Remove(path_, aside) : status;
}

}  // namespace mpiwatch
