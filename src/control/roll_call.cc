#include "control/roll_call.h"

#include <algorithm>
#include <functional>

#include "base/deadlines.h"
#include "diagnose/common/silence.h"

namespace mpiwatch {
namespace {

// Slurm reaches 16 nodes directly. More go through each other, and a frozen one
// would hold up the healthy ones behind it.
constexpr size_t kMostCalled = 16;
// A node that will be overdue by the end of a call need not be called.
constexpr double kCallSeconds = 3 * deadline::kStatusAnswer;

}  // namespace

std::vector<const NodeRecord*> RollCall::Begin(Nodes live, double timeout_s,
                                               Time now, size_t folded) {
  if (now.s < next_call_s_) return {};
  std::vector<const NodeRecord*> standing;
  std::vector<const NodeRecord*> called;
  for (const NodeRecord* node : live) {
    if (node->tasks || IsOverdue(*node)) continue;
    (LongestStandstill(*node) >= timeout_s ? standing : called).push_back(node);
  }
  if (2 * (standing.size() + folded) <= live.size() + folded ||
      standing.size() < kWitnesses)
    return {};
  std::ranges::partial_sort(standing, standing.begin() + kWitnesses,
                            std::greater(), &NodeRecord::elapsed_s);
  std::erase_if(called, [&](const NodeRecord* node) {
    return standing[0]->elapsed_s - node->elapsed_s < timeout_s / 2 ||
           MissedRecords(*node, node->silent_s + kCallSeconds);
  });
  if (called.empty() || called.size() + kWitnesses > kMostCalled) return {};

  called_.clear();
  const size_t unheard = called.size();
  called.insert(called.end(), standing.begin(), standing.begin() + kWitnesses);
  for (size_t i = 0; i < called.size(); ++i)
    called_[called[i]->key] = {called[i]->sequence,
                               called[i]->requests_answered, i >= unheard};
  // Each call is a step of the job, so a long wait gets ever fewer.
  next_call_s_ = now.s + LongestStandstill(*standing[0]) / 2;
  return called;
}

std::vector<std::string> RollCall::FindAbsent(Nodes live) const {
  std::vector<std::string> absent;
  size_t witnesses = 0;
  for (const NodeRecord* node : live) {
    const auto found = called_.find(node->key);
    if (found == called_.end()) continue;
    const Called& called = found->second;
    if (called.is_witness) {
      witnesses += node->requests_answered != called.answers_before ? 1 : 0;
    } else if (node->sequence == called.sequence) {
      absent.push_back(node->key);
    }
  }
  return witnesses == kWitnesses ? absent : std::vector<std::string>();
}

}  // namespace mpiwatch
