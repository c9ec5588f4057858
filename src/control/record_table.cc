#include "control/record_table.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "base/deadlines.h"
#include "control/pace.h"
#include "diagnose/common/silence.h"

namespace mpiwatch {
namespace {

bool IsLast(const NodeRecord& node) { return node.done || node.abandoned; }

// The reader may outlive a suspension of the whole job, or miss a failure of
// the file system, and must not hold that time against a node. So a silence
// counts only for about as long as other nodes went on saving records. Tasks
// have no such witnesses, as each starts and ends when it likes.
void LimitSilence(JobView& job) {
  // Near the timeout, a witness saves a record this often.
  constexpr double kBetweenRecordsSeconds = 1;
  for (NodeRecord& node : job.nodes) {
    if (node.tasks || node.unanswered || !IsOverdue(node)) continue;
    node.silent_s = std::min(
        node.silent_s, WitnessedSilence(job, node) + kBetweenRecordsSeconds);
  }
}

bool HasEnding(const RankRecord& rank) { return rank.ending.has_value(); }

// The record that says that a node is no longer watched has no ranks. What was
// known of ranks that had ended by then is still true.
NodeRecord KeepEndings(NodeRecord earlier, const NodeRecord& abandoned) {
  std::erase_if(earlier.ranks, std::not_fn(HasEnding));
  earlier.sequence = abandoned.sequence;
  earlier.abandoned = true;
  earlier.silent_s = 0;
  earlier.unanswered = false;
  return earlier;
}

}  // namespace

bool RecordTable::Add(NodeRecord record) {
  // Where a task runs an MPI program, the report is that program's.
  if (record.tasks && has_mpi_) return false;
  if (!record.tasks && !record.ranks.empty() && !std::exchange(has_mpi_, true))
    std::erase_if(entries_,
                  [](const auto& entry) { return entry.second.record.tasks; });
  const auto [place, fresh] = entries_.try_emplace(record.key);
  Entry& entry = place->second;
  if (!fresh && record.sequence <= entry.record.sequence) return false;
  if (record.abandoned && std::ranges::any_of(entry.record.ranks, HasEnding))
    record = KeepEndings(std::move(entry.record), record);
  entry = {.record = std::move(record), .answers_before = entry.answers_before};
  return true;
}

const NodeRecord& RecordTable::Newest() const {
  return std::ranges::max_element(
             entries_, {},
             [](const auto& place) { return place.second.record.elapsed_s; })
      ->second.record;
}

bool RecordTable::Update(RecordNews news, double seconds) {
  // A large job's records are read so seldom that one may be old when we first
  // see it. It has been silent up to any that was saved before this reading.
  const NodeRecord* witness =
      Pace{.nodes = size()}.IsLarge() ? &Newest() : nullptr;
  const double reading_s = std::min(seconds, news.reading_s);
  for (const std::string& key : news.unchanged) {
    const auto place = entries_.find(key);
    if (place == entries_.end() || IsLast(place->second.record)) continue;
    Entry& entry = place->second;
    const double proven_s =
        seconds - reading_s + std::exchange(entry.unproven_s, reading_s);
    entry.record.silent_s += proven_s;
    entry.silent_since_request_s += proven_s;
    if (witness != nullptr && seconds > 0) {
      entry.record.silent_s = std::max(
          entry.record.silent_s, SilenceWitnessedBy(*witness, entry.record));
    }
  }
  bool changed = false;
  for (NodeRecord& record : news.changed) changed |= Add(std::move(record));
  skipped_ = std::move(news.skipped);
  if (entries_.empty() || std::exchange(has_read_, true)) return changed;

  // We did not see these grow old, but each says how old the job then was.
  const NodeRecord& newest = Newest();
  for (auto& [key, entry] : entries_) {
    NodeRecord& node = entry.record;
    if (IsLast(node)) continue;
    node.silent_s = std::max(node.silent_s,
                             SilenceWitnessedBy(newest, node) - news.reading_s);
  }
  return changed;
}

void RecordTable::Resume(Report earlier) {
  // We may have declared a hang that we have not yet been able to publish.
  if (earlier.job.stalls.size() >= hangs_.size())
    hangs_ = std::move(earlier.job.stalls);
  RememberActs(earlier.job);
  if (spawned_.empty()) spawned_ = std::move(earlier.job.spawned);
  if (!time_limit_) time_limit_ = earlier.job.time_limit;
  if (earlier.job.last_standstill)
    last_standstill_ = std::move(earlier.job.last_standstill);
  if (!knows_launch_ && !launch_.ended) launch_ = std::move(earlier.job.launch);
  // If no node answered, the job may have been suspended as a whole. The first
  // to run again must not hold that against the rest.
  const bool nobody_answered =
      std::ranges::all_of(earlier.job.nodes, &NodeRecord::unanswered);
  for (NodeRecord& node : earlier.job.nodes) {
    if (nobody_answered && !earlier.edition.final()) node.unanswered = false;
    const auto known = entries_.find(node.key);
    if (known != entries_.end() &&
        known->second.record.sequence == node.sequence) {
      NodeRecord& record = known->second.record;
      record.silent_s = std::max(record.silent_s, node.silent_s);
      record.unanswered |= node.unanswered;
      record.down |= node.down;
    } else {
      Add(std::move(node));
    }
  }
}

void RecordTable::RememberHangs(const JobView& judged) {
  hangs_ = judged.stalls;
  last_standstill_ = judged.last_standstill;
}

void RecordTable::ExpectAnswers() {
  for (auto& [key, entry] : entries_) {
    entry.answers_before = entry.record.requests_answered;
    entry.silent_since_request_s = -entry.unproven_s;
  }
}

bool RecordTable::AllAnswered() const {
  return std::ranges::all_of(entries_, [](const auto& place) {
    const Entry& entry = place.second;
    return IsLast(entry.record) ||
           entry.record.requests_answered != entry.answers_before;
  });
}

void RecordTable::MarkUnanswered(double waited_s) {
  for (auto& [key, entry] : entries_) {
    NodeRecord& node = entry.record;
    // In a large job, a healthy node may not have looked for requests yet.
    if (Pace{node.timeout_s, size()}.PollRequests() > waited_s / 2) continue;
    node.unanswered = !IsLast(node) &&
                      node.requests_answered == entry.answers_before &&
                      entry.silent_since_request_s >= waited_s / 2;
  }
}

void RecordTable::MarkAbsent(const std::vector<std::string>& keys) {
  for (const std::string& key : keys) entries_.at(key).record.unanswered = true;
}

bool RecordTable::JobHasEnded(double waited_s) const {
  int ranks = 0;
  int job_size = 0;
  double elapsed_s = 0;
  bool tasks = false;
  for (const auto& [key, entry] : entries_) {
    const NodeRecord& node = entry.record;
    if (!IsLast(node) && !IsOverdue(node)) return false;
    ranks += static_cast<int>(node.ranks.size());
    job_size = std::max(job_size, node.job_size);
    elapsed_s = std::max(elapsed_s, node.elapsed_s);
    tasks |= node.tasks || node.singletons;
  }
  // MPI_Init has waited for every rank, but a task may start at any time.
  return ranks >= job_size ||
         (!tasks && elapsed_s + waited_s > deadline::kCheckIn);
}

bool RecordTable::AllDone() const {
  return skipped_.empty() &&
         std::ranges::all_of(entries_, [](const auto& place) {
           return IsLast(place.second.record);
         });
}

std::vector<const NodeRecord*> RecordTable::LiveNodes() const {
  std::vector<const NodeRecord*> nodes;
  for (const auto& [key, entry] : entries_) {
    if (!IsLast(entry.record)) nodes.push_back(&entry.record);
  }
  return nodes;
}

bool RecordTable::AnyOverdue() const {
  return std::ranges::any_of(entries_, [](const auto& place) {
    return IsOverdue(place.second.record);
  });
}

RecordTable::Silent RecordTable::FindSilentTaskNodes() const {
  Silent silent;
  for (const auto& [key, entry] : entries_) {
    const NodeRecord& node = entry.record;
    if (!node.from_outside || node.down || !IsOverdue(node)) continue;
    silent.least_s = silent.nodes.empty()
                         ? node.silent_s
                         : std::min(silent.least_s, node.silent_s);
    silent.nodes.push_back(node.name);
  }
  return silent;
}

void RecordTable::NoteDown(const std::vector<std::string>& nodes) {
  for (auto& [key, entry] : entries_)
    entry.record.down |= std::ranges::count(nodes, entry.record.name) > 0;
}

void RecordTable::SetLaunch(Launch launch) {
  launch_ = std::move(launch);
  knows_launch_ = true;
}

void RecordTable::NoteLauncherEnded(std::optional<int> exit_status) {
  launch_.ended = true;
  launch_.exit_status = exit_status;
}

JobView RecordTable::ViewOf(std::vector<NodeRecord> records,
                            Occasion occasion) const {
  JobView job = Merge(std::move(records));
  LimitSilence(job);
  job.occasion = occasion;
  job.launch = launch_;
  job.stalls = hangs_;
  job.last_standstill = last_standstill_;
  job.time_limit = time_limit_;
  job.skipped = skipped_;
  job.acted_on = acted_on_;
  job.spawned = spawned_;
  for (const NodeRecord& node : job.nodes)
    job.timeout_s = std::max(job.timeout_s, node.timeout_s);
  return job;
}

JobView RecordTable::View(Occasion occasion) const& {
  std::vector<NodeRecord> records;
  records.reserve(entries_.size());
  for (const auto& [key, entry] : entries_) records.push_back(entry.record);
  return ViewOf(std::move(records), occasion);
}

JobView RecordTable::View(Occasion occasion) && {
  std::vector<NodeRecord> records;
  records.reserve(entries_.size());
  for (auto& [key, entry] : entries_)
    records.push_back(std::move(entry.record));
  entries_.clear();
  return ViewOf(std::move(records), occasion);
}

}  // namespace mpiwatch
