#include "watch/known_programs.h"

#include <optional>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"

namespace mpiwatch {
namespace {

constexpr char kFirstRanksMap[] =
    "1000-3000 r-xp 00004000 fe:00 1 /home/app\n"
    "3000-4000 rw-p 00006000 fe:00 1 /home/app\n"
    "7000-8000 r-xp 00000000 fe:00 2 /lib/libsplit.so\n"
    "8000-a000 r-xp 00001000 fe:00 2 /lib/libsplit.so\n";

slot::LoadedCode Loaded(uint64_t fingerprint, uintptr_t program,
                        uintptr_t library) {
  slot::LoadedCode loaded = {
      .count = 2,
      .segments = {{program, program + 0x2000}, {library, library + 0x3000}}};
  loaded.fingerprint = fingerprint;
  return loaded;
}

TEST(KnownPrograms, PlacesAnotherRanksCodeAtItsOwnAddresses) {
  KnownPrograms programs;
  programs.Learn(Loaded(5, 0x1000, 0x7000), CodeMap::Parse(kFirstRanksMap));
  const std::optional<CodeMap> map = programs.Place(Loaded(5, 0x9000, 0x2000));
  ASSERT_TRUE(map);
  EXPECT_EQ(map->Find(0x9010), (CodePlace{"/home/app", 0x4010}));
  EXPECT_EQ(map->Find(0x4020), (CodePlace{"/lib/libsplit.so", 0x2020}));
  EXPECT_EQ(map->Find(0x1010).path, "");
}

TEST(KnownPrograms, KnowsNoOtherProgram) {
  KnownPrograms programs;
  for (const uint64_t fingerprint : {0, 5}) {
    programs.Learn(Loaded(fingerprint, 0x1000, 0x7000),
                   CodeMap::Parse(kFirstRanksMap));
  }
  EXPECT_FALSE(programs.Place(Loaded(0, 0x1000, 0x7000)));
  EXPECT_FALSE(programs.Place(Loaded(6, 0x1000, 0x7000)));
  slot::LoadedCode scribbled = Loaded(5, 0x1000, 0x7000);
  scribbled.count = UINT32_MAX;
  EXPECT_FALSE(programs.Place(scribbled));
}

TEST(KnownPrograms, LearnsNothingFromAMapThatCannotServeOthers) {
  for (const char* library : {
           "",
           "7000-b000 r-xp 00000000 fe:00 2 /lib/libopened-since.so\n",
           "7000-a000 r-xp 00000000 fe:00 2 /proc/12/root/lib/libimage.so\n",
       }) {
    KnownPrograms programs;
    programs.Learn(
        Loaded(5, 0x1000, 0x7000),
        CodeMap::Parse(absl::StrCat(
            "1000-3000 r-xp 00004000 fe:00 1 /home/app\n", library)));
    EXPECT_FALSE(programs.Place(Loaded(5, 0x1000, 0x7000))) << library;
  }
}

}  // namespace
}  // namespace mpiwatch
