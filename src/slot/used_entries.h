#ifndef MPIWATCH_SLOT_USED_ENTRIES_H_
#define MPIWATCH_SLOT_USED_ENTRIES_H_

#include <bit>
#include <cstdint>

#include "base/shared.h"

namespace mpiwatch::slot {

// Which entries of a hash table have ever been used. It spares the helper a
// walk through pages that are mostly empty.
template <int kEntries>
class UsedEntries {
 public:
  void Add(int index) {
    words_[index / kBits].SetBits(uint64_t{1} << index % kBits);
  }

  template <typename Visit>
  void ForEach(Visit visit) const {
    for (int word = 0; word < kEntries / kBits; ++word) {
      for (uint64_t bits = words_[word]; bits != 0; bits &= bits - 1)
        visit(word * kBits + std::countr_zero(bits));
    }
  }

 private:
  static constexpr int kBits = 64;
  static_assert(kEntries % kBits == 0);

  base::Shared<uint64_t> words_[kEntries / kBits];
};

}  // namespace mpiwatch::slot

#endif  // MPIWATCH_SLOT_USED_ENTRIES_H_
