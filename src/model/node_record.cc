#include "model/node_record.h"

#include <algorithm>
#include <csignal>

namespace mpiwatch {
namespace {

template <typename T>
const T* Find(const std::vector<T>& items, int index) {
  return index >= 0 && index < std::ssize(items) ? &items[index] : nullptr;
}

}  // namespace

const Stack* FindStack(const NodeRecord& node, int index) {
  return Find(node.stacks, index);
}

const CallSite* FindSite(const NodeRecord& node, int index) {
  return Find(node.sites, index);
}

double LongestStandstill(const NodeRecord& node) {
  double longest_s = 0;
  for (const RankRecord& rank : node.ranks)
    longest_s = std::max(longest_s, rank.still_s);
  return longest_s;
}

bool IsFaultSignal(int number) {
  return number == SIGSEGV || number == SIGBUS || number == SIGFPE ||
         number == SIGILL || number == SIGABRT || number == SIGXFSZ;
}

}  // namespace mpiwatch
