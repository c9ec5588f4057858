#ifndef MPIWATCH_NODE_ANNOUNCER_H_
#define MPIWATCH_NODE_ANNOUNCER_H_

#include <deque>
#include <memory>
#include <span>
#include <string>

#include "node/courier.h"
#include "node/watched_rank.h"

namespace mpiwatch {

// Gets text to the job's stderr, which only the ranks hold.
class Announcer {
 public:
  void Add(Courier::Message message) { queue_.push_back(std::move(message)); }
  void Add(std::string text) { Add({std::move(text), nullptr}); }

  // Hands the next message to a watcher, or gives it up if no rank can print.
  void Deliver(std::span<const std::unique_ptr<WatchedRank>> ranks);

  bool idle() const { return queue_.empty(); }

 private:
  void Settle(bool printed);

  std::deque<Courier::Message> queue_;
  pid_t printer_ = 0;
  double deadline_ = 0;
};

}  // namespace mpiwatch

#endif  // MPIWATCH_NODE_ANNOUNCER_H_
