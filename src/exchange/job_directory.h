#ifndef MPIWATCH_EXCHANGE_JOB_DIRECTORY_H_
#define MPIWATCH_EXCHANGE_JOB_DIRECTORY_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "exchange/exchange.h"
#include "exchange/file_system.h"
#include "model/digest.h"
#include "model/launch.h"
#include "model/report.h"

namespace mpiwatch {

inline constexpr char kReportFile[] = "report.json";

// Of reading a report: the file was read, and is damaged or of a newer format.
inline bool IsUnusableContent(const absl::Status& status) {
  return absl::IsInvalidArgument(status) || absl::IsFailedPrecondition(status);
}

// The start of a saved report, without reading the records in it.
absl::StatusOr<ReportHead> ReadReportHead(FileSystem& files,
                                          const std::string& path);

// mpiwatch-ID/: the report, and until that is final, nodes/ with the records
// and the small files through which the nodes talk. Any call may block for ever
// on a hung file system.
class JobDirectory final : public Exchange {
 public:
  JobDirectory(FileSystem& files, std::string path)
      : files_(&files), path_(std::move(path)) {}

  static std::string PathFor(const std::string& parent, const std::string& id) {
    return parent + (parent.ends_with('/') ? "" : "/") + "mpiwatch-" + id;
  }

  FileSystem& files() const { return *files_; }
  const std::string& path() const { return path_; }

  // A launch may run several programs in turn, which all have its id. The first
  // has this directory, and the second one that ends in "-2".
  JobDirectory Run(int number) const;

  // AlreadyExists if it holds a final report.
  absl::Status Create() const;
  bool Exists() const;
  bool HasRecords() const;
  bool HasRecordFiles() const;

  absl::Status SendRecord(const NodeRecord& record) override;
  absl::StatusOr<RecordNews> ReceiveRecords() override;
  absl::Status SendRequest(Request::Kind kind) override;
  absl::StatusOr<std::optional<Request>> ReadRequest() override;
  absl::Status WriteLease(const Lease& lease) override;
  absl::StatusOr<Lease> ReadLease() override;

  // Says that a node has ended, by renaming its earlier record. That works on a
  // full disk, where no new one can be saved.
  absl::Status MarkLastRecordLost(const std::string& key) const;

  // For the leaders of a large job. The keys are sorted.
  std::vector<std::string> ListRecords() const;
  absl::StatusOr<NodeRecord> ReadRecord(const std::string& key) const;
  // Makes an empty file, as NFS remembers for a minute that one was missing.
  void ReserveDigest(int level, int group) const;
  absl::Status WriteDigest(int level, int group, const Digest& digest) const;
  absl::StatusOr<Digest> ReadDigest(int level, int group) const;

  absl::Status WriteLaunch(const Launch& launch) const;
  std::optional<Launch> ReadLaunch() const;

  // Whoever is to print something on the job's stderr first claims its key. One
  // succeeds, and the rest get AlreadyExists. The one then says what came of
  // it: a claim on something that it could not print is free again.
  absl::Status Claim(const std::string& key) const;
  absl::Status SettleClaim(const std::string& key, bool printed) const;
  bool WasPrinted(const std::string& key) const;

  // Publish, in reporting/publish.h, is the only way to write a report.
  absl::StatusOr<ReportHead> ReadHead() const;
  absl::StatusOr<Report> ReadReport() const;
  bool IsFinal() const;

  // Only once a final report contains them.
  absl::Status RemoveRecords() const;
  absl::Status Remove() const;

 private:
  // What ReceiveRecords last found in a file.
  struct Seen {
    size_t hash = 0;
    bool last = false;  // Its node will write no other.
    std::string damage;
  };

  std::string Nodes() const { return path_ + "/nodes"; }
  absl::StatusOr<std::string> ReadNote(const char* name) const;
  static absl::StatusOr<std::optional<NodeRecord>> ParseIfChanged(
      const absl::StatusOr<std::string>& json, Seen& seen);
  void CompleteEdition(Edition& edition) const;

  FileSystem* files_;
  std::string path_;
  std::map<std::string, Seen> seen_;  // By the file's name.
};

}  // namespace mpiwatch

#endif  // MPIWATCH_EXCHANGE_JOB_DIRECTORY_H_
