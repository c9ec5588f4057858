#include "reporting/leader.h"

#include <algorithm>
#include <utility>

#include "control/early_verdict.h"
#include "reporting/publish.h"

namespace mpiwatch {
namespace {

// Past this, the root would do the reporter's work a second time.
size_t MostUnread(size_t nodes) { return 2 * kGroupSize + nodes / 16; }

std::vector<std::string> GroupOf(const std::vector<std::string>& keys,
                                 size_t group) {
  const auto at = [&](size_t index) {
    return keys.begin() + static_cast<ptrdiff_t>(std::min(index, keys.size()));
  };
  return {at(group * kGroupSize), at((group + 1) * kGroupSize)};
}

}  // namespace

Leader::Leader(Runtime& runtime, JobDirectory directory, Log log,
               LeaderPost post, NodeWaker wake_nodes)
    : runtime_(runtime),
      directory_(std::move(directory)),
      log_(std::move(log)),
      post_(post),
      wake_nodes_(std::move(wake_nodes)),
      machine_(post, runtime.Now()) {
  log_.Line("leader: of group ", post.group, " on level ", post.level,
            post.is_root() ? ", a root" : "");
}

void Leader::TimedOut(double timeout_s, double elapsed_s) {
  if (machine_.state() > LeaderState::kIdle) return;
  folder_.emplace(timeout_s, elapsed_s);
  groups_read_.clear();
  odd_.clear();
  machine_.TimedOut(runtime_.Now());
}

double Leader::SecondsToWake() const {
  return std::max(0.0, machine_.wake_at_s() - runtime_.Now().s);
}

std::optional<Report> Leader::WakeIfDue() {
  using enum LeaderMachine::Action;
  if (SecondsToWake() > 0) return std::nullopt;
  const LeaderState before = machine_.state();
  LeaderMachine::Action action = machine_.Wake(runtime_.Now());
  if (action == kPrepare) Prepare();
  if (action == kReadMembers) {
    const int missing =
        post_.level == 1 ? ReadMemberRecords() : ReadMemberDigests();
    action = machine_.MembersRead(missing, runtime_.Now());
  }
  if (action == kPassOn) SaveDigest(folder_->DigestToPassOn());
  std::optional<Report> report;
  if (action == kJudge) report = Judge();
  if (action == kCloseRoll) report = CloseRoll();
  if (machine_.state() == LeaderState::kIdle) folder_.reset();
  log_.Change(before, machine_.state(), "leader");
  return report;
}

// A group is a stretch of the records' names, on which all leaders agree once
// every node has checked in.
void Leader::Prepare() {
  directory_.ReserveDigest(post_.level, post_.group);
  if (post_.level > 1) return;
  const std::vector<std::string> keys = directory_.ListRecords();
  member_keys_ = GroupOf(keys, post_.group);
  knows_members_ = std::ssize(keys) >= post_.nodes;
}

std::vector<std::string> Leader::UnfoldedOf(
    const std::vector<std::string>& keys) const {
  std::vector<std::string> unfolded;
  std::ranges::copy_if(keys, std::back_inserter(unfolded),
                       [&](const auto& key) { return !folder_->Has(key); });
  return unfolded;
}

int Leader::ReadMemberRecords() {
  if (!std::exchange(knows_members_, true))
    member_keys_ = GroupOf(directory_.ListRecords(), post_.group);
  const auto awaited = [&] {
    std::vector<std::string> keys = UnfoldedOf(member_keys_);
    std::erase_if(keys, [&](const auto& key) { return odd_.contains(key); });
    return keys;
  };
  for (const NodeRecord& node : FoldRecords(awaited())) {
    if (folder_->HasStoodStill(node)) odd_.insert(node.key);
  }
  return static_cast<int>(awaited().size());
}

int Leader::ReadMemberDigests() {
  for (int i = 0; i < post_.members(); ++i) {
    const int group = post_.first_member() + i;
    if (!groups_read_.contains(group) && FoldDigest(post_.level - 1, group))
      groups_read_.insert(group);
  }
  return post_.members() - static_cast<int>(groups_read_.size());
}

bool Leader::FoldDigest(int level, int group) {
  absl::StatusOr<Digest> digest = directory_.ReadDigest(level, group);
  if (!absl::IsNotFound(digest.status()))
    log_.IfFailed(digest.status(), "read a digest");
  return digest.ok() && folder_->Add(*std::move(digest));
}

std::vector<NodeRecord> Leader::FoldRecords(
    const std::vector<std::string>& keys) {
  std::vector<NodeRecord> odd;
  for (const std::string& key : keys) {
    absl::StatusOr<NodeRecord> record = directory_.ReadRecord(key);
    log_.IfFailed(record.status(), "read a member's record");
    if (record.ok() && !folder_->Add(*record))
      odd.push_back(*std::move(record));
    if (odd.size() > kMostWholeRecords) break;
  }
  return odd;
}

void Leader::SaveDigest(const Digest& digest) {
  log_.Line("leader: saves a digest with ", digest.folds.size(), " folds");
  log_.IfFailed(directory_.WriteDigest(post_.level, post_.group, digest),
                "save the digest");
}

// The root stands in for leaders that are dead or late. It first takes the
// digests that they have not passed on.
std::optional<std::vector<std::string>> Leader::FindUnread() {
  const std::vector<std::string> keys = directory_.ListRecords();
  for (int group = 0; post_.level > 2 && group * kGroupSize < std::ssize(keys);
       ++group) {
    if (UnfoldedOf(GroupOf(keys, group)).size() > kGroupSize / 2)
      FoldDigest(1, group);
  }
  std::vector<std::string> unread = UnfoldedOf(keys);
  if (keys.empty() || unread.size() > MostUnread(keys.size()))
    return std::nullopt;
  return unread;
}

std::optional<Report> Leader::Judge() {
  // A root's own digest only tells its deputies that it is at work.
  if (post_.turn > 0) {
    const absl::StatusOr<Digest> own = directory_.ReadDigest(post_.level, 0);
    if (own.ok() && folder_->IsOfThisStandstill(*own)) return std::nullopt;
  }
  const std::optional<std::vector<std::string>> unread = FindUnread();
  if (!unread) {
    log_.Line("leader: too many nodes are in no digest");
    machine_.TooManyUnread(runtime_.Now());
    return std::nullopt;
  }
  const Digest& digest = folder_->digest();
  std::vector<NodeRecord> whole = FoldRecords(*unread);
  log_.Line("leader: has ", digest.folds.size(), " folds and ", whole.size(),
            " odd nodes, having read ", unread->size(), " records itself");
  // A node that we could not read would seem to be at work.
  if (whole.size() != UnfoldedOf(*unread).size()) return std::nullopt;
  SaveDigest({.timeout_s = digest.timeout_s, .elapsed_s = digest.elapsed_s});
  // If the odd nodes all seem to be at work, the verdict hangs on their answer.
  const bool roll_comes_first = std::ranges::none_of(
      whole, [&](const auto& node) { return folder_->HasStoodStill(node); });
  if (roll_comes_first && !whole.empty()) CallRoll(whole);
  if (machine_.state() == LeaderState::kCallingRoll) return std::nullopt;
  if (std::optional<Report> report = JudgeWith(whole))
    return Save(*std::move(report));
  if (!roll_comes_first) CallRoll(std::move(whole));
  return std::nullopt;
}

std::optional<Report> Leader::JudgeWith(std::vector<NodeRecord> whole) {
  std::optional<Report> report = JudgeEarly(
      folder_->digest(), std::move(whole),
      directory_.ReadLaunch().value_or(Launch()),
      [&](const std::string& key) { return directory_.ReadRecord(key); });
  log_.Line("leader: ", report ? report->verdict : "has no early verdict");
  return report;
}

std::optional<Report> Leader::Save(Report report) {
  const absl::Status status = PublishTextEarly(directory_, report);
  log_.IfFailed(status, "save the early verdict");
  if (absl::IsAlreadyExists(status)) return std::nullopt;
  return report;
}

// By its last record, a frozen node seems to be at work.
void Leader::CallRoll(std::vector<NodeRecord> whole) {
  if (wake_nodes_ == nullptr) return;
  const Digest& digest = folder_->digest();
  size_t folded = 0;
  size_t witnesses = 0;
  for (const Fold& fold : digest.folds) {
    for (const FoldedNode& node : fold.nodes) {
      if (witnesses == RollCall::kWitnesses) {
        ++folded;
        continue;
      }
      absl::StatusOr<NodeRecord> record = directory_.ReadRecord(node.key);
      if (!record.ok()) return;
      whole.push_back(*std::move(record));
      ++witnesses;
    }
  }
  RecordTable table;
  table.Update({.changed = std::move(whole)}, 0);
  const std::vector<const NodeRecord*> called = roll_call_.Begin(
      table.LiveNodes(), digest.timeout_s, runtime_.Now(), folded);
  if (called.empty()) return;
  log_.Line("leader: wakes ", called.size(), " nodes");
  // A slow reading must not count against the nodes' time to answer.
  const Launch launch = directory_.ReadLaunch().value_or(Launch());
  const Time began = runtime_.Now();
  if (!wake_nodes_(launch, called)) return;
  called_.clear();
  for (const NodeRecord* node : called) called_.push_back(node->key);
  whole_ = std::move(table);
  machine_.NodesWoken(began, runtime_.Now());
}

std::optional<Report> Leader::CloseRoll() {
  RecordTable table = std::exchange(whole_, {});
  // The witnesses come last in the list. Reading them first gives the others
  // at least as long to answer.
  for (auto key = called_.rbegin(); key != called_.rend(); ++key) {
    absl::StatusOr<NodeRecord> record = directory_.ReadRecord(*key);
    log_.IfFailed(record.status(), "read an answer to the roll call");
    if (!record.ok()) return std::nullopt;
    table.Add(*std::move(record));
  }
  table.MarkAbsent(roll_call_.FindAbsent(table.LiveNodes()));
  std::optional<Report> report =
      JudgeWith(std::move(table).View(Occasion::kRoutine).nodes);
  return report ? Save(*std::move(report)) : std::nullopt;
}

}  // namespace mpiwatch
