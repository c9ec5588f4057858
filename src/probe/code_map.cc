#include "probe/code_map.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "probe/files.h"

namespace mpiwatch {

CodeMap::CodeMap(std::vector<Range> ranges) : ranges_(std::move(ranges)) {
  std::ranges::sort(ranges_, {}, &Range::begin);
}

// proc(5): "BEGIN-END PERMISSIONS OFFSET DEVICE INODE   PATH".
CodeMap CodeMap::Parse(std::string_view maps) {
  std::vector<Range> ranges;
  for (const absl::string_view line :
       absl::StrSplit(absl::string_view(maps.data(), maps.size()), '\n')) {
    const std::vector<absl::string_view> fields =
        absl::StrSplit(line, absl::MaxSplits(' ', 5));
    if (fields.size() < 6 || fields[1].size() < 3 || fields[1][2] != 'x')
      continue;
    const std::pair<absl::string_view, absl::string_view> span =
        absl::StrSplit(fields[0], '-');
    Range range = {.path = std::make_shared<std::string>(
                       absl::StripLeadingAsciiWhitespace(fields[5]))};
    if (absl::SimpleHexAtoi(span.first, &range.begin) &&
        absl::SimpleHexAtoi(span.second, &range.end) &&
        absl::SimpleHexAtoi(fields[2], &range.file_offset) &&
        !range.path->empty()) {
      ranges.push_back(std::move(range));
    }
  }
  return CodeMap(std::move(ranges));
}

CodeMap CodeMap::Read(pid_t pid) {
  const std::string process = absl::StrCat("/proc/", pid);
  CodeMap map = Parse(ReadFile(process + "/maps").value_or(""));
  // A container's paths mean something else out here. This way in closes when
  // the process ends, so it is not taken without need.
  if (ReadLink(process + "/ns/mnt") == ReadLink("/proc/self/ns/mnt"))
    return map;
  for (Range& range : map.ranges_) {
    if (range.path->starts_with('/'))
      range.path =
          std::make_shared<std::string>(process + "/root" + *range.path);
  }
  return map;
}

const CodeMap::Range* CodeMap::FindRange(uintptr_t address) const {
  const auto after =
      std::ranges::upper_bound(ranges_, address, {}, &Range::begin);
  if (after == ranges_.begin() || address >= after[-1].end) return nullptr;
  return &after[-1];
}

CodePlace CodeMap::Find(uintptr_t address) const {
  const Range* range = FindRange(address);
  if (range == nullptr) return {"", address};
  return {*range->path, address - range->begin + range->file_offset};
}

std::string CodeMap::FindMpiLibrary() const {
  for (const Range& range : ranges_) {
    const std::string name = range.path->substr(range.path->rfind('/') + 1);
    if (name.starts_with("libmpi.so") || name.starts_with("libmpich.so"))
      return *range.path;
  }
  return "";
}

}  // namespace mpiwatch
