#include "model/host_list.h"

#include <algorithm>
#include <optional>
#include <span>
#include <tuple>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "model/words.h"

namespace mpiwatch {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr size_t kMostDigits = 9;  // What fits an int.
constexpr size_t kMostNameBytes = 255;
constexpr size_t kMostSentenceBytes = 60;

// A name and the number in which it ends. Slurm allows no range elsewhere.
struct Host {
  std::string prefix;
  std::string digits;
  int number = 0;
};

Host Split(const std::string& name) {
  const size_t start = name.find_last_not_of(kDigits) + 1;
  if (start == 0 || start == name.size() || name.size() - start > kMostDigits) {
    return {.prefix = name};
  }
  const std::string digits = name.substr(start);
  return {name.substr(0, start), digits, std::stoi(digits)};
}

std::string Padded(int number, size_t width) {
  return absl::StrFormat("%0*d", width, number);
}

// Sorted so that those of one bracket are neighbours.
std::vector<Host> SortedHosts(std::vector<std::string> names) {
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  std::erase(names, "");
  std::vector<Host> hosts;
  hosts.reserve(names.size());
  for (const std::string& name : names) hosts.push_back(Split(name));
  std::ranges::sort(hosts, [](const Host& a, const Host& b) {
    if (a.prefix != b.prefix) return HostLess(a.prefix, b.prefix);
    return std::pair(a.digits.size(), a.number) <
           std::pair(b.digits.size(), b.number);
  });
  return hosts;
}

std::string FormatNumbers(std::span<const Host> hosts) {
  std::string text;
  for (size_t first = 0, end = 0; first < hosts.size(); first = end) {
    // A range takes its width from its first number.
    const size_t width = hosts[first].digits.size();
    for (end = first + 1; end < hosts.size(); ++end) {
      if (hosts[end].digits != Padded(hosts[end - 1].number + 1, width)) break;
    }
    absl::StrAppend(&text, first > 0 ? "," : "", hosts[first].digits);
    if (end - first > 1) absl::StrAppend(&text, "-", hosts[end - 1].digits);
  }
  return text;
}

std::string Format(std::span<const Host> hosts) {
  std::string text;
  while (!hosts.empty()) {
    const Host& first = hosts[0];
    size_t count = 1;
    while (!first.digits.empty() && count < hosts.size() &&
           hosts[count].prefix == first.prefix) {
      ++count;
    }
    absl::StrAppend(&text, text.empty() ? "" : ",", first.prefix,
                    count == 1 ? first.digits
                               : "[" + FormatNumbers(hosts.first(count)) + "]");
    hosts = hosts.subspan(count);
  }
  return text;
}

// Removes and returns one character, or a whole number less its leading zeros.
std::string_view TakeToken(std::string_view& text) {
  const size_t digits = std::min(text.find_first_not_of(kDigits), text.size());
  std::string_view token = text.substr(0, std::max<size_t>(digits, 1));
  text.remove_prefix(token.size());
  while (token.size() > 1 && token[0] == '0') token.remove_prefix(1);
  return token;
}

std::optional<int> ParseNumber(const std::string& digits) {
  if (digits.empty() || digits.size() > kMostDigits ||
      digits.find_first_not_of(kDigits) != std::string::npos) {
    return {};
  }
  return std::stoi(digits);
}

absl::Status TooMany() {
  return absl::InvalidArgumentError(
      absl::StrCat("it has more than ", kMostHosts, " hosts"));
}

// Each of `stems` followed by each number of "1-3,05": at most `room` names.
absl::StatusOr<std::vector<std::string>> Expand(
    const std::vector<std::string>& stems, const std::string& ranges,
    size_t room) {
  std::vector<std::string> names;
  for (const std::string& stem : stems) {
    for (const auto range : absl::StrSplit(ranges, ',')) {
      const std::vector<std::string> ends =
          absl::StrSplit(range, absl::MaxSplits('-', 1));
      const std::optional<int> first = ParseNumber(ends.front());
      const std::optional<int> last = ParseNumber(ends.back());
      if (!first || !last || *last < *first) {
        return absl::InvalidArgumentError("a range is not like 1-3");
      }
      if (names.size() + (*last - *first) >= room) return TooMany();
      for (int number = *first; number <= *last; ++number) {
        names.push_back(stem + Padded(number, ends.front().size()));
      }
    }
  }
  return names;
}

// Expands `text` up to its first comma outside brackets, and removes that part.
absl::Status TakeHosts(std::string_view& text,
                       std::vector<std::string>& hosts) {
  std::vector<std::string> names = {""};
  while (!text.empty() && text[0] != ',') {
    size_t length = 0;
    if (text[0] == '[') {
      length = text.find(']') + 1;
      if (length == 0) return absl::InvalidArgumentError("a ] is missing");
      auto expanded = Expand(names, std::string(text.substr(1, length - 2)),
                             kMostHosts - hosts.size());
      if (!expanded.ok()) return expanded.status();
      names = *std::move(expanded);
    } else {
      length = std::min(text.find_first_of(",[]"), text.size());
      if (length == 0) return absl::InvalidArgumentError("a [ is missing");
      for (std::string& name : names) {
        name += text.substr(0, std::min(length, kMostNameBytes + 1));
      }
    }
    if (names.back().size() > kMostNameBytes) {
      return absl::InvalidArgumentError("a name is too long");
    }
    text.remove_prefix(length);
  }
  if (names[0].empty()) return absl::InvalidArgumentError("a name is empty");
  if (hosts.size() + names.size() > kMostHosts) return TooMany();
  std::ranges::move(names, std::back_inserter(hosts));
  return absl::OkStatus();
}

}  // namespace

bool HostLess(std::string_view a, std::string_view b) {
  std::string_view rest_a = a;
  std::string_view rest_b = b;
  while (!rest_a.empty() && !rest_b.empty()) {
    const std::string_view x = TakeToken(rest_a);
    const std::string_view y = TakeToken(rest_b);
    if (x == y) continue;
    const bool numbers = absl::ascii_isdigit(x[0]) && absl::ascii_isdigit(y[0]);
    return numbers && x.size() != y.size() ? x.size() < y.size() : x < y;
  }
  return rest_a.empty() && rest_b.empty() ? a < b : rest_a.empty();
}

std::string FormatHosts(std::vector<std::string> hosts) {
  return Format(SortedHosts(std::move(hosts)));
}

std::string AbbreviateHosts(std::vector<std::string> hosts) {
  const std::vector<Host> sorted = SortedHosts(std::move(hosts));
  std::span<const Host> shown = sorted;
  std::string text = Format(shown);
  while (text.size() > kMostSentenceBytes && shown.size() > 1) {
    shown = shown.first(shown.size() * 2 / 3);
    text = Format(shown);
  }
  if (shown.size() == sorted.size()) return text;
  return absl::StrCat(text, ",... (", sorted.size(), " in all)");
}

absl::StatusOr<std::vector<std::string>> ParseHosts(std::string_view text) {
  std::vector<std::string> hosts;
  if (text.empty()) return hosts;
  for (std::string_view rest = text;; rest.remove_prefix(1)) {
    if (const absl::Status status = TakeHosts(rest, hosts); !status.ok()) {
      return absl::InvalidArgumentError(
          absl::StrCat("\"", Printable(text.substr(0, 60)),
                       "\" is not a host list: ", status.message()));
    }
    if (rest.empty()) return hosts;
  }
}

}  // namespace mpiwatch
