#include "rank/loaded_code.h"

#include <unistd.h>

#include <memory>
#include <optional>

#include "gtest/gtest.h"
#include "watch/known_programs.h"

namespace mpiwatch::rank {
namespace {

TEST(LoadedCode, AgreesWithTheKernelsMap) {
  const auto loaded = std::make_unique<slot::LoadedCode>();
  NoteLoadedCode(*loaded);
  const CodeMap kernels = CodeMap::Read(getpid());
  KnownPrograms programs;
  programs.Learn(*loaded, kernels);
  const std::optional<CodeMap> placed = programs.Place(*loaded);
  ASSERT_TRUE(placed);
  for (const auto address : {reinterpret_cast<uintptr_t>(&NoteLoadedCode),
                             reinterpret_cast<uintptr_t>(&getppid)}) {
    EXPECT_NE(placed->Find(address).path, "");
    EXPECT_EQ(placed->Find(address), kernels.Find(address));
  }
}

}  // namespace
}  // namespace mpiwatch::rank
