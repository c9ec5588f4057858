#include "diagnose/hangs/collectives.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <tuple>

#include "model/calls.h"

namespace mpiwatch {
namespace {

constexpr uint64_t kCallsBack = 3;

const CollectiveCount* FindCount(const Standstill* standstill, uint64_t comm) {
  if (standstill == nullptr) return nullptr;
  const auto found =
      std::ranges::find(standstill->collectives, comm, &CollectiveCount::comm);
  return found == standstill->collectives.end() ? nullptr : &*found;
}

using Aspect = std::pair<std::string_view, int64_t>;

// Types of one kind and size hold the same bits, whatever their names. Nothing
// is known of bytes and of the program's own types.
std::optional<Aspect> KindOfNumber(std::string_view type) {
  if (type.empty() || type == "MPI_BYTE" || type == "MPI_CHAR")
    return std::nullopt;
  const bool real = type == "MPI_FLOAT" || type == "MPI_REAL" ||
                    type.starts_with("MPI_DOUBLE");
  return Aspect("", real ? 1 : 0);
}

// What must be the same in all ranks' calls. Nothing if it is not known.
std::optional<Aspect> AspectOf(const CollectiveCall& call, Difference aspect) {
  if (aspect == Difference::kRoot)
    return Aspect(MatchingName(call.call), call.root);
  if (!call.data) return std::nullopt;
  if (aspect == Difference::kSize) return Aspect("", call.data->bytes);
  if (call.data->bytes == 0) return std::nullopt;
  if (aspect == Difference::kType) return KindOfNumber(call.data->type);
  return Aspect(call.data->operation, 0);
}

// The ranks by that aspect of their n-th call, the largest side first.
std::vector<Mismatch::Side> Divide(const RankCounts& counts, uint64_t number,
                                   Difference aspect) {
  std::map<Aspect, Mismatch::Side> by_aspect;
  const CollectiveCall* previous = nullptr;
  Mismatch::Side* current = nullptr;
  for (const auto& [rank, count] : counts) {
    if (count->entered < number ||
        count->entered - number >= count->last.size())
      continue;
    const CollectiveCall& call = count->last[count->entered - number];
    // Nearly every rank has made the same call as the one before it.
    if (previous == nullptr || call != *previous) {
      const std::optional<Aspect> key = AspectOf(call, aspect);
      current = key ? &by_aspect[*key] : nullptr;
    }
    previous = &call;
    if (current == nullptr) continue;
    if (current->ranks.empty()) current->call = call;
    current->ranks.push_back(rank);
  }
  std::vector<Mismatch::Side> sides;
  sides.reserve(by_aspect.size());
  for (auto& [key, side] : by_aspect) sides.push_back(std::move(side));
  // In a tie, rank 0 is the likelier to have taken a branch of its own. The
  // root's size is the one to which the others must keep.
  std::ranges::sort(sides, std::greater(), [&](const Mismatch::Side& side) {
    return std::tuple(
        side.ranks.size(),
        aspect == Difference::kSize &&
            std::ranges::binary_search(side.ranks, side.call.root),
        side.ranks[0]);
  });
  return sides;
}

}  // namespace

uint64_t Entered(const Member& member, uint64_t comm) {
  const CollectiveCount* count = FindCount(member.standstill, comm);
  return count == nullptr ? 0 : count->entered;
}

bool MayHaveEntered(const Member& member, uint64_t comm) {
  return member.standstill != nullptr &&
         member.standstill->collectives_incomplete &&
         FindCount(member.standstill, comm) == nullptr;
}

std::optional<Mismatch> FindMismatch(const RankCounts& counts, uint64_t comm,
                                     uint64_t sequence, Difference finest) {
  if (sequence == 0) return std::nullopt;
  for (uint64_t back = std::min(kCallsBack, sequence - 1) + 1; back-- > 0;) {
    // The first of these finds other roots too.
    for (const Difference aspect :
         {Difference::kRoot, Difference::kSize, Difference::kOperation,
          Difference::kType}) {
      if (aspect > finest) break;
      std::vector<Mismatch::Side> sides =
          Divide(counts, sequence - back, aspect);
      if (sides.size() < 2) continue;
      const bool calls_differ =
          MatchingName(sides[0].call.call) != MatchingName(sides[1].call.call);
      return Mismatch{comm, sequence - back, std::move(sides),
                      calls_differ ? Difference::kCall : aspect};
    }
  }
  return std::nullopt;
}

std::optional<Mismatch> FindMismatch(const Roster& roster, uint64_t comm,
                                     uint64_t sequence, Difference finest) {
  RankCounts counts;
  for (const int rank : roster.MembersOf(comm)) {
    if (const CollectiveCount* count =
            FindCount(LastStandstill(roster[rank]), comm))
      counts.emplace_back(rank, count);
  }
  return FindMismatch(counts, comm, sequence, finest);
}

}  // namespace mpiwatch
