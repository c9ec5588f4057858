#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/utsname.h>

#include <bit>
#include <cmath>
#include <initializer_list>
#include <memory>

#include "absl/strings/str_cat.h"
#include "inspect/numbers.h"
#include "model/call_tree.h"
#include "watch/busiest_site.h"
#include "watch/lockstep.h"
#include "watch/profile_store.h"
#include "watch/stack_sampler.h"

namespace mpiwatch {
namespace {

Frame SourceLine(const std::string& function, int line) {
  return {.function = function, .file = "a.c", .line = line, .module = "a"};
}

TEST(ProfileStoreTest, StaysBoundedAndKeepsTheCallersShares) {
  ProfileStore store;
  for (int i = 0; i < 1200; ++i) {
    Stack stack = {{SourceLine(absl::StrCat("leaf", i), i + 1),
                    SourceLine(i % 4 == 0 ? "halo" : "solve", 5),
                    SourceLine("main", 9)}};
    if (i % 4 == 0) {
      stack.frames.insert(stack.frames.begin(),
                          {.function = "MPI_Wait", .runtime = true});
    }
    store.Add(7, i, stack, {});
  }
  JobView job = {.nodes = {{.usage = {.profile = store.Reduce()}}}};
  const NodeProfile& profile = job.nodes[0].usage.profile;
  EXPECT_EQ(profile.periods.size(), kMostProfilePeriods);
  for (const ProfilePeriod& period : profile.periods)
    EXPECT_LE(period.stacks.size(), kMostProfileStacks);
  const SampleSet set = SamplesSince(job, {7}, 0);
  EXPECT_EQ(set.samples, 1200);
  EXPECT_EQ(set.outside_mpi, 900);
  const CallTree main = CompareSamples(set, {}).callees.at(0);
  EXPECT_EQ(main.callees.back().frame.function, "solve");
  EXPECT_NEAR(main.callees.back().own.work, 0.75, 0.01);
}

TEST(ProfileStoreTest, BoundsRanksAndFrames) {
  ProfileStore store;
  for (int i = 0; i < 300; ++i) {
    Stack stack;
    for (int depth = 0; depth < 40; ++depth)
      stack.frames.push_back(SourceLine(absl::StrCat("f", i, "_", depth), 1));
    store.Add(i / 30, i, stack, {});
  }
  const NodeProfile profile = store.Reduce();
  EXPECT_EQ(profile.periods.size(), kMostProfiledRanks);
  EXPECT_EQ(profile.periods.back().rank, 9);
  EXPECT_EQ(profile.frames.size(), kMostProfileFrames);
}

TEST(ProfileStoreTest, AComprehensionIsPartOfItsFunction) {
  ProfileStore store;
  store.Add(0, 1, {{SourceLine("<listcomp>", 6), SourceLine("parse", 5)}}, {});
  const NodeProfile profile = store.Reduce();
  ASSERT_EQ(profile.frames.size(), 1);
  EXPECT_EQ(Describe(profile.frames[0]), "parse (a.c:6)");
}

TEST(StackSamplerTest, SamplesOnlyItsOwnRanksAndOnlyUntilTheOrderLapses) {
  utsname system = {};
  uname(&system);
  if (!TimersSpareSystemCalls(system.release, system.machine)) GTEST_SKIP();
  StackSampler sampler;
  EXPECT_EQ(sampler.next_due_s(), kNever);
  sampler.Follow({.ranks = {3, 9}, .until_s = 10}, {2, 3});
  EXPECT_THAT(sampler.TakeDueRanks(5), ::testing::ElementsAre(3));
  EXPECT_THAT(sampler.TakeDueRanks(5), ::testing::IsEmpty());
  EXPECT_THAT(sampler.TakeDueRanks(11), ::testing::IsEmpty());
  EXPECT_EQ(sampler.next_due_s(), kNever);
}

TEST(StackSamplerTest, KnowsWhichKernelsMayCutACallShort) {
  EXPECT_FALSE(TimersSpareSystemCalls("4.18.0-553.el8_10.x86_64", "x86_64"));
  EXPECT_TRUE(TimersSpareSystemCalls("5.14.0-427.el9.x86_64", "x86_64"));
  EXPECT_FALSE(TimersSpareSystemCalls("5.14.0-427.el9.aarch64", "aarch64"));
  EXPECT_TRUE(TimersSpareSystemCalls("6.1.0-18-arm64", "aarch64"));
  EXPECT_FALSE(TimersSpareSystemCalls("", "x86_64"));
}

// A slot whose sites 0, 1 and so on have had these calls.
struct SiteUse {
  std::string_view call;
  uint64_t count;
  int64_t seconds = 0;
};
void UseSites(slot::Rank& rank, std::initializer_list<SiteUse> uses) {
  rank.sites_used = 0;
  for (const SiteUse& use : uses) {
    slot::Site& site = rank.sites[rank.sites_used.AddAtomically(1)];
    site.key = slot::SiteKey(
        1, std::ranges::find(slot::kCalls, use.call, &slot::CallInfo::name) -
               slot::kCalls);
    site.count = use.count;
    site.ns = use.seconds * base::kSecondNs;
  }
}

TEST(LockstepTest, AMasterThatOnlyBroadcastsItsInputIsInNone) {
  const auto rank = std::make_unique<slot::Rank>();
  rank->size = 2;
  rank->used_comms.Add(1);
  rank->comms[1].id = slot::kWorldId;
  rank->comms[1].entered = 20;
  UseSites(*rank, {{"MPI_Bcast", 20}, {"MPI_Recv", 1000, 50}});
  EXPECT_EQ(ReadLockstepRanks(*rank), 0);
  UseSites(*rank, {{"MPI_Bcast", 1000}, {"MPI_Recv", 1000, 50}});
  EXPECT_EQ(ReadLockstepRanks(*rank), 2);
  UseSites(*rank, {{"MPI_Barrier", 3, 50}, {"MPI_Recv", 1000}});
  EXPECT_EQ(ReadLockstepRanks(*rank), 2);
}

TEST(BusiestSiteTest, ChangesWithTheLoopAndNotWithinIt) {
  const auto rank = std::make_unique<slot::Rank>();
  BusiestSite busiest;
  const auto after = [&](uint64_t send, uint64_t receive, uint64_t barrier) {
    UseSites(*rank, {{"MPI_Init", 1},
                     {"MPI_Send", send},
                     {"MPI_Recv", receive},
                     {"MPI_Barrier", barrier}});
    return busiest.Read(*rank);
  };
  EXPECT_EQ(after(101, 100, 0), 1);
  EXPECT_EQ(after(200, 200, 0), 1);
  EXPECT_EQ(after(200, 200, 0), 0);
  EXPECT_EQ(after(201, 201, 50), 3);
}

// "nan", "subnormal" or "", for a thread at the start of `code`.
std::string OddAt(std::initializer_list<uint8_t> code, int number,
                  uint64_t bits, uint32_t flags = 3) {
  inspect::VectorState state = {.flags = flags};
  state.registers[number][0] = bits;
  std::ranges::copy(code, state.code + inspect::VectorState::kReach);
  const slot::OddNumbers odd = inspect::FindOddNumbers(state, false);
  return absl::StrCat(odd.nan ? "nan" : "", odd.subnormal ? "subnormal" : "");
}

TEST(OddNumbersTest, NeedTheFlagTheRegisterAndArithmeticOnIt) {
  const auto nan = std::bit_cast<uint64_t>(-std::nan(""));
  const auto tiny = std::bit_cast<uint64_t>(1e-310);
  // mulsd %xmm1,%xmm0; jmp back
  const auto loop = {uint8_t{0xf2}, uint8_t{0x0f}, uint8_t{0x59},
                     uint8_t{0xc1}, uint8_t{0xeb}, uint8_t{0xfa}};
  EXPECT_EQ(OddAt(loop, 0, nan), "nan");
  EXPECT_EQ(OddAt(loop, 1, tiny), "subnormal");
  EXPECT_EQ(OddAt(loop, 0, nan, 0), "");
  EXPECT_EQ(OddAt(loop, 0, tiny, 0), "");
  EXPECT_EQ(OddAt(loop, 2, nan), "");
  EXPECT_EQ(OddAt(loop, 0, ~uint64_t{0}), "");
  // The low half of this double would be a subnormal float.
  EXPECT_EQ(OddAt(loop, 0, std::bit_cast<uint64_t>(1.0) + 1), "");
  // jmp to itself, and then the same arithmetic
  EXPECT_EQ(OddAt({0xeb, 0xfe, 0xf2, 0x0f, 0x59, 0xc1}, 0, nan), "");
}

TEST(OddNumbersTest, TakeTheirWidthAndRegistersFromTheInstruction) {
  const uint64_t one = std::bit_cast<uint32_t>(1.0F);
  const uint64_t tiny = std::bit_cast<uint32_t>(1e-40F);
  // mulss %xmm1,%xmm0
  EXPECT_EQ(OddAt({0xf3, 0x0f, 0x59, 0xc1}, 0, one), "");
  EXPECT_EQ(OddAt({0xf3, 0x0f, 0x59, 0xc1}, 0, tiny), "subnormal");
  // addsd %xmm1,%xmm9
  EXPECT_EQ(OddAt({0xf2, 0x44, 0x0f, 0x58, 0xc9}, 9, 1), "subnormal");
  // vmulps %ymm2,%ymm5,%ymm0
  EXPECT_EQ(OddAt({0xc5, 0xd4, 0x59, 0xc2}, 5, tiny << 32), "subnormal");
  // vfmadd231sd %xmm10,%xmm1,%xmm0
  EXPECT_EQ(OddAt({0xc4, 0xc2, 0xf1, 0xb9, 0xc2}, 10, 1), "subnormal");
  // vaddpd %zmm3,%zmm1,%zmm0
  EXPECT_EQ(OddAt({0x62, 0xf1, 0xf5, 0x48, 0x58, 0xc3}, 3, 1), "subnormal");
}

}  // namespace
}  // namespace mpiwatch
