#ifndef MPIWATCH_PROBE_CODE_MAP_H_
#define MPIWATCH_PROBE_CODE_MAP_H_

#include <sys/types.h>

#include <compare>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace mpiwatch {

// A place in a program that is the same in every process that maps the file.
struct CodePlace {
  std::string path;  // Empty if no file is mapped there.
  uint64_t file_offset = 0;
  // NOLINTNEXTLINE(modernize-use-nullptr): it mistakes the comparison with 0.
  auto operator<=>(const CodePlace&) const = default;
};

// Where a process has its code, from /proc/PID/maps.
class CodeMap {
 public:
  struct Range {
    uintptr_t begin = 0;
    uintptr_t end = 0;
    uint64_t file_offset = 0;
    std::shared_ptr<const std::string> path;  // Never null.
  };

  CodeMap() = default;
  explicit CodeMap(std::vector<Range> ranges);
  static CodeMap Parse(std::string_view maps);
  static CodeMap Read(pid_t pid);

  CodePlace Find(uintptr_t address) const;
  const Range* FindRange(uintptr_t address) const;  // Null if there is none.
  std::string FindMpiLibrary() const;               // Its path, or empty.
  bool empty() const { return ranges_.empty(); }

 private:
  std::vector<Range> ranges_;  // Sorted.
};

}  // namespace mpiwatch

#endif  // MPIWATCH_PROBE_CODE_MAP_H_
