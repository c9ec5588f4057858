#ifndef MPIWATCH_CONTROL_OUTAGE_LOG_H_
#define MPIWATCH_CONTROL_OUTAGE_LOG_H_

#include <vector>

#include "base/time.h"
#include "model/node_record.h"

namespace mpiwatch {

// The latest times in which a node could not save its records. It notices one
// only when it tries, so each is dated from the last record that it did save.
class OutageLog {
 public:
  void NoteSaved(Time now) { saved_unix_s_ = now.unix_s; }

  void NoteTrouble(Time now) {
    if (outages_.empty() || outages_.back().from_unix_s != saved_unix_s_)
      outages_.push_back({.from_unix_s = saved_unix_s_});
    outages_.back().until_unix_s = now.unix_s;
    if (outages_.size() > kMostOutages) outages_.erase(outages_.begin());
  }

  const std::vector<Outage>& outages() const { return outages_; }

 private:
  static constexpr size_t kMostOutages = 16;

  double saved_unix_s_ = 0;
  std::vector<Outage> outages_;
};

}  // namespace mpiwatch

#endif  // MPIWATCH_CONTROL_OUTAGE_LOG_H_
