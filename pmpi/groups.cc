#include "pmpi/groups.h"

#include <cstdlib>
#include <numeric>

#include "pmpi/real_mpi.h"

namespace mpiwatch::pmpi {
namespace {

// Open MPI searches the whole world for each rank that it translates. Past this
// many steps, we translate a sample and accept only evenly spaced ranks.
constexpr int64_t kMostTranslationSteps = 1 << 24;
constexpr int kSampleSize = 32;

Handle world_group;

constinit RealFunction translate("PMPI_Group_translate_ranks");
constinit RealFunction group_size("PMPI_Group_size");
constinit RealFunction group_free("PMPI_Group_free");
constinit RealFunction comm_group("PMPI_Comm_group");
constinit RealFunction remote_group("PMPI_Comm_remote_group");
constinit RealFunction test_inter("PMPI_Comm_test_inter");

uint16_t TranslateAll(slot::Rank& rank, Handle group, int size) {
  int* positions = static_cast<int*>(malloc(2 * sizeof(int) * size));
  if (positions == nullptr) return rank::kUnknownGroup;
  int* world = positions + size;
  std::iota(positions, world, 0);
  const uint16_t found =
      translate(group, size, positions, world_group, world)
          ? rank::AddGroup(rank, {world, static_cast<size_t>(size)})
          : rank::kUnknownGroup;
  free(positions);
  return found;
}

uint16_t TranslateSample(slot::Rank& rank, Handle group, int size) {
  int positions[kSampleSize] = {0, 1};
  int world[kSampleSize];
  for (int i = 2; i < kSampleSize; ++i)
    positions[i] = static_cast<int>(int64_t{size - 1} * i / (kSampleSize - 1));
  if (!translate(group, kSampleSize, positions, world_group, world))
    return rank::kUnknownGroup;
  const int stride = world[1] - world[0];
  for (int i = 0; i < kSampleSize; ++i) {
    if (world[i] < 0 || world[i] != world[0] + int64_t{positions[i]} * stride)
      return rank::kUnknownGroup;
  }
  return rank::AddGroup(rank, slot::Run{0, world[0], stride, size});
}

uint16_t FindGroupOf(slot::Rank& rank, Handle comm, RealFunction& get_group) {
  Handle group = 0;
  if (!get_group(comm, &group)) return rank::kUnknownGroup;
  const uint16_t found = FindGroup(rank, group);
  group_free(&group);
  return found;
}

}  // namespace

void SetWorldGroup(Handle group) {
  FreeWorldGroup();
  world_group = group;
}

void FreeWorldGroup() {
  if (world_group != 0) group_free(&world_group);
  world_group = 0;
}

uint16_t FindGroup(slot::Rank& rank, Handle group) {
  int size = 0;
  if (world_group == 0 || !group_size(group, &size) || size <= 0)
    return rank::kUnknownGroup;
  const bool affordable =
      size <= kSampleSize || int64_t{size} * rank.size <= kMostTranslationSteps;
  return affordable ? TranslateAll(rank, group, size)
                    : TranslateSample(rank, group, size);
}

rank::Members FindMembers(slot::Rank& rank, Handle comm) {
  int inter = 0;
  const uint16_t local = FindGroupOf(rank, comm, comm_group);
  return {local, test_inter(comm, &inter) && inter != 0
                     ? FindGroupOf(rank, comm, remote_group)
                     : local};
}

}  // namespace mpiwatch::pmpi
