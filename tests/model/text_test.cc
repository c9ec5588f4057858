#include <gmock/gmock.h>

#include <csignal>
#include <random>
#include <set>

#include "model/host_list.h"
#include "model/job_view.h"
#include "model/rank_set.h"
#include "model/stack.h"
#include "model/words.h"

namespace mpiwatch {
namespace {

using testing::ElementsAre;
using testing::EndsWith;
using testing::UnorderedElementsAreArray;

TEST(Words, DurationsRoundIntoTheNextUnit) {
  EXPECT_EQ(Duration(-1), "0 s");
  EXPECT_EQ(Duration(12e-6), "12 us");
  EXPECT_EQ(Duration(0.04), "40 ms");
  EXPECT_EQ(Duration(0.9999), "1 s");
  EXPECT_EQ(Duration(3.24), "3.2 s");
  EXPECT_EQ(Duration(720), "12 min");
  EXPECT_EQ(Duration(3599), "1 h");
  EXPECT_EQ(Duration(7500), "2 h 5 min");
  EXPECT_EQ(Duration(3 * 86400 + 7200), "3 days 2 h");
}

TEST(Words, Figures) {
  EXPECT_EQ(Bytes(1), "1 byte");
  EXPECT_EQ(Bytes(4 << 20), "4 MiB");
  EXPECT_EQ(Bytes(1536), "1.5 KiB");
  EXPECT_EQ(Bytes(INT64_MAX), "8 EiB");
  EXPECT_EQ(Percent(0.336), "34%");
  EXPECT_EQ(Percent(0.001), "<1%");
  EXPECT_EQ(Count(2, "process"), "2 processes");
  EXPECT_EQ(Ranks({3, 3}), "rank 3");
  EXPECT_EQ(Ranks({4, 0, 1, 2}), "ranks 0-2,4");
  EXPECT_EQ(Capitalized("rank"), "Rank");
  EXPECT_EQ(SignalName(SIGSEGV), "SIGSEGV");
  EXPECT_EQ(SignalName(70), "signal 70");
}

TEST(Words, HostileNamesStayText) {
  EXPECT_EQ(ShellQuote("node02"), "node02");
  EXPECT_EQ(ShellQuote("n[1-2]"), "'n[1-2]'");
  EXPECT_EQ(ShellQuote("a'$(b)"), "'a'\\''$(b)'");
  EXPECT_EQ(ShellQuote(""), "''");
  EXPECT_EQ(Printable("größe\x1b[2J\n"), "größe\\x1b[2J\\x0a");
  EXPECT_EQ(Printable("\xc2\x9b\xe2\x80\x8f"), "\\u009b\\u200f");
  EXPECT_EQ(Printable("\xc0\xaf\xed\xa0\x80\xe2"),
            "\\xc0\\xaf\\xed\\xa0\\x80\\xe2");
}

TEST(RankSet, Formats) {
  EXPECT_EQ(FormatRanks({}), "");
  EXPECT_EQ(FormatRanks({5, 1, 0, 1}), "0-1,5");
  EXPECT_EQ(FormatRanks({0, 2, 4, 6}), "0,2,4,6");
  EXPECT_EQ(FormatRanks({0, 2, 4, 6, 8}), "0-8:2");
  EXPECT_EQ(AbbreviateRanks({0, 1, 5, 9}, 2), "0-1,5,... (4 in all)");
}

TEST(RankSet, RefusesWhatIsNoList) {
  for (const char* text : {"x", "1,", ",", "3-1", "-1", "0-8:0", "1:2", "1 2",
                           "4194304", "0-4194303,0-4194303", "99999999999"}) {
    EXPECT_FALSE(ParseRanks(text).ok()) << text;
  }
}

TEST(RankSet, RandomSetsSurviveTheRoundTrip) {
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    std::set<int> set;
    for (int i = 0; i < round % 40; ++i) {
      set.insert(random() % 30 * (1 + round % 3));
    }
    const std::vector<int> ranks(set.begin(), set.end());
    EXPECT_EQ(ParseRanks(FormatRanks(ranks)).value(), ranks);
  }
}

TEST(HostList, FormatsAsSlurmReads) {
  EXPECT_EQ(FormatHosts({"node05", "node02", "node05"}), "node[02,05]");
  EXPECT_EQ(FormatHosts({"n9", "n10", "gpu02", "n"}), "gpu02,n,n[9-10]");
  EXPECT_EQ(FormatHosts({"n9", "n010"}), "n[9,010]");
  EXPECT_EQ(FormatHosts({"u10rack", "u2rack"}), "u2rack,u10rack");
  EXPECT_TRUE(HostLess("n2", "n10"));
  EXPECT_NE(HostLess("n02", "n2"), HostLess("n2", "n02"));
}

TEST(HostList, AbbreviatesOnlyLongLists) {
  std::vector<std::string> hosts;
  hosts.reserve(500);
  for (int i = 0; i < 500; ++i) hosts.push_back("n" + std::to_string(2 * i));
  EXPECT_THAT(AbbreviateHosts(hosts), EndsWith("],... (500 in all)"));
  EXPECT_EQ(AbbreviateHosts({"n1", "n2"}), "n[1-2]");
}

TEST(HostList, Parses) {
  EXPECT_THAT(ParseHosts("r[0-1]_b[09-10],x").value(),
              ElementsAre("r0_b09", "r0_b10", "r1_b09", "r1_b10", "x"));
  for (const char* text : {"n[", "n]", "n[]", "n[2-1]", "a,,b", "n[a]",
                           "n[0-999999999]", "a[0-999]b[0-999]"}) {
    EXPECT_FALSE(ParseHosts(text).ok()) << text;
  }
}

TEST(HostList, RandomListsSurviveTheRoundTrip) {
  std::mt19937 random(2);
  for (int round = 0; round < 200; ++round) {
    std::set<std::string> set;
    for (int i = 0; i < round % 50; ++i) {
      set.insert(std::array{"n", "n0", "n00", "r1-b", ""}[random() % 5] +
                 std::to_string(random() % 14));
    }
    EXPECT_THAT(ParseHosts(FormatHosts({set.begin(), set.end()})).value(),
                UnorderedElementsAreArray(set));
  }
}

TEST(Stack, ShowsTheProgramAndWhatItCalled) {
  const Stack stack = {{
      {.function = "syscall", .module = "libc.so.6", .runtime = true},
      {.function = "flock", .module = "libc.so.6", .runtime = true},
      {.function = "read_mesh", .file = "mesh.cpp", .line = 88},
      {.function = "main", .module = "app"},
      {.function = "__libc_start_main", .runtime = true},
      {.module = "app", .offset = 0x1a2b},
  }};
  EXPECT_EQ(Describe(stack), "flock <- read_mesh (mesh.cpp:88) <- main (app)");
  EXPECT_EQ(Describe(stack, 1), "flock <- ...");
  EXPECT_EQ(Describe(stack.frames.back()), "app+0x1a2b");
  EXPECT_EQ(OwnFrame(stack), &stack.frames[2]);
}

TEST(Stack, WithoutOwnFramesShowsTheRuntime) {
  const Stack stack = {{{.function = "poll", .runtime = true},
                        {.function = "progress", .runtime = true},
                        {.function = "start_thread", .runtime = true}}};
  EXPECT_EQ(Describe(stack), "poll <- progress");
  EXPECT_EQ(OwnFrame(stack), nullptr);
}

}  // namespace
}  // namespace mpiwatch
