#include "model/rank_set.h"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <limits>
#include <optional>

#include "absl/strings/str_cat.h"
#include "model/job_view.h"
#include "model/words.h"

namespace mpiwatch {
namespace {

constexpr size_t kLeastStrided = 5;

void SortUnique(std::vector<int>& ranks) {
  if (!std::ranges::is_sorted(ranks)) std::ranges::sort(ranks);
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
}

// Appends the range that begins at `first`, and returns the index after it.
size_t AppendRange(const std::vector<int>& ranks, size_t first,
                   std::string& text) {
  absl::StrAppend(&text, ranks[first]);
  if (first + 1 == ranks.size()) return first + 1;
  const auto step = [&](size_t i) { return int64_t{ranks[i]} - ranks[i - 1]; };
  const int64_t stride = step(first + 1);
  size_t end = first + 2;
  while (end < ranks.size() && step(end) == stride) ++end;
  if (stride > 1 && end - first < kLeastStrided) return first + 1;
  absl::StrAppend(&text, "-", ranks[end - 1]);
  if (stride > 1) absl::StrAppend(&text, ":", stride);
  return end;
}

bool Take(std::string_view& text, char c) {
  if (!text.starts_with(c)) return false;
  text.remove_prefix(1);
  return true;
}

std::optional<int> TakeNumber(std::string_view& text, int limit) {
  int value = 0;
  const auto [end, error] =
      std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || text[0] == '-' || value >= limit) return {};
  text.remove_prefix(end - text.data());
  return value;
}

absl::StatusOr<std::vector<int>> ParseBelow(int limit, std::string_view text) {
  const auto refuse = [limit, whole = text] {
    return absl::InvalidArgumentError(absl::StrCat(
        "\"", Printable(whole.substr(0, 60)),
        "\" is not a list such as 0-3,8 of numbers below ", limit));
  };
  // The kernel ends its lists of CPUs with a newline.
  if (text.ends_with('\n')) text.remove_suffix(1);
  std::vector<int> ranks;
  if (text.empty()) return ranks;
  do {
    const std::optional<int> first = TakeNumber(text, limit);
    std::optional<int> last = first;
    std::optional<int> stride = 1;
    if (Take(text, '-')) {
      last = TakeNumber(text, limit);
      if (Take(text, ':')) stride = TakeNumber(text, limit);
    }
    if (!first || !last || !stride || *last < *first || *stride == 0 ||
        std::ssize(ranks) + (*last - *first) / *stride >= limit) {
      return refuse();
    }
    for (int rank = *first; rank <= *last; rank += *stride) {
      ranks.push_back(rank);
    }
  } while (Take(text, ','));
  if (!text.empty()) return refuse();
  SortUnique(ranks);
  return ranks;
}

}  // namespace

std::string FormatRanks(std::vector<int> ranks) {
  return AbbreviateRanks(std::move(ranks), std::numeric_limits<int>::max());
}

std::string AbbreviateRanks(std::vector<int> ranks, int most_ranges) {
  SortUnique(ranks);
  std::string text;
  for (size_t next = 0; next < ranks.size(); --most_ranges) {
    if (next > 0) text += ',';
    if (most_ranges <= 0) {
      return absl::StrCat(text, "... (", ranks.size(), " in all)");
    }
    next = AppendRange(ranks, next, text);
  }
  return text;
}

absl::StatusOr<std::vector<int>> ParseRanks(std::string_view text) {
  return ParseBelow(kMostRanks, text);
}

absl::StatusOr<std::vector<int>> ParseCpus(std::string_view text) {
  return ParseBelow(kMostCpus, text);
}

}  // namespace mpiwatch
