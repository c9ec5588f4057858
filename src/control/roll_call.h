#ifndef MPIWATCH_CONTROL_ROLL_CALL_H_
#define MPIWATCH_CONTROL_ROLL_CALL_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/time.h"
#include "model/node_record.h"

namespace mpiwatch {

// The nodes of a large job promise a record only every few minutes. When nearly
// all have stood still for the timeout, one that has said nothing since is
// either frozen or at work by itself. To tell which, it is woken.
class RollCall {
 public:
  using Nodes = std::span<const NodeRecord* const>;

  // Nodes that have just saved a record. They are woken with the silent ones.
  static constexpr size_t kWitnesses = 3;

  // The nodes to wake, or none if no call is due. Beside those in `live`, a
  // number of `folded` nodes are known to have reached the timeout.
  std::vector<const NodeRecord*> Begin(Nodes live, double timeout_s, Time now,
                                       size_t folded = 0);

  // The keys of those that have not answered. There are none unless every
  // witness has: the scheduler may have woken nobody.
  std::vector<std::string> FindAbsent(Nodes live) const;

 private:
  struct Called {
    uint64_t sequence = 0;
    uint64_t answers_before = 0;
    bool is_witness = false;
  };

  std::map<std::string, Called> called_;  // By key.
  double next_call_s_ = -kNever;
};

}  // namespace mpiwatch

#endif  // MPIWATCH_CONTROL_ROLL_CALL_H_
