#ifndef MPIWATCH_NODE_JOB_DIRECTORY_H_
#define MPIWATCH_NODE_JOB_DIRECTORY_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "model/launch.h"
#include "model/report.h"
#include "node/standing.h"

namespace mpiwatch {

// What a reader asks of every node.
struct Request {
  enum Kind : char { kStacks = 's', kReport = 'r', kProbe = 'p', kAbort = 'a' };
  Kind kind = kStacks;
  std::string text;  // Differs from one request to the next.
};

// Who merges and reports. Its holder rewrites it to show that it lives.
struct Lease {
  int priority = 0;  // The lowest wins.
  bool resigned = false;
  double timeout_s = 0;  // The job's, which the holder has worked out.
  int nodes = 0;
  std::string holder;
  std::string text;  // As read: differs from one renewal to the next.
  Standing standing;
};

// mpiwatch-ID/: the report, and until that is final, nodes/ with the records
// and the small files through which the nodes talk. Any call may block for ever
// on a hung file system. Each read opens its file anew, or NFS would serve old
// data.
class JobDirectory {
 public:
  explicit JobDirectory(std::string path) : path_(std::move(path)) {}
  static JobDirectory ForJob(const std::string& parent, const std::string& id) {
    return JobDirectory(parent + (parent.ends_with('/') ? "" : "/") +
                        "mpiwatch-" + id);
  }

  const std::string& path() const { return path_; }

  // A launch may run several programs in turn, which all have its id. The first
  // has this directory, and the second one that ends in "-2".
  JobDirectory Run(int number) const;

  absl::Status Create() const;
  bool Exists() const;
  bool HasRecords() const;

  absl::Status WriteRecord(const std::string& key, std::string_view json) const;
  std::vector<std::string> ListRecords() const;
  absl::StatusOr<std::string> ReadRecord(const std::string& name) const;
  std::string RecordPath(const std::string& name) const;

  void WriteLaunch(const Launch& launch) const;
  std::optional<Launch> ReadLaunch() const;

  absl::Status WriteRequest(Request::Kind kind) const;
  std::optional<Request> ReadRequest() const;

  absl::Status WriteLease(const Lease& lease) const;
  std::optional<Lease> ReadLease() const;

  // What has been printed on the job's stderr, so that it is printed once.
  bool WasAnnounced(const std::string& key) const;
  void NoteAnnounced(const std::string& key) const;

  absl::Status WriteReport(const Report& report) const;
  absl::StatusOr<Report> ReadReport() const;

  bool IsFinal() const;
  void MarkFinal() const;
  // Only once a final report that contains them is safe.
  void RemoveRecords() const;

 private:
  std::string Nodes() const { return path_ + "/nodes"; }
  std::string ReadNote(const char* name) const;

  std::string path_;
};

}  // namespace mpiwatch

#endif  // MPIWATCH_NODE_JOB_DIRECTORY_H_
