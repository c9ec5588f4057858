#include "probe/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <climits>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace mpiwatch {
namespace {

absl::Status StatusOf(int error) {
  return {absl::ErrnoToStatusCode(error),
          std::generic_category().message(error)};
}

}  // namespace

int OpenToRead(const std::string& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  return open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

absl::StatusOr<std::string> ReadFile(const std::string& path,
                                     size_t most_bytes) {
  const int file = OpenToRead(path);
  if (file < 0) return StatusOf(errno);
  const absl::Cleanup closer = [file] { close(file); };
  return ReadRest(file, most_bytes);
}

absl::StatusOr<std::string> ReadRest(int file, size_t most_bytes) {
  const auto too_large = [&] {
    return absl::ResourceExhaustedError(
        absl::StrCat("Larger than the limit of ", most_bytes, " bytes"));
  };
  std::string text;
  std::array<char, 1 << 15> buffer;
  while (true) {
    const ssize_t got = read(file, buffer.data(), buffer.size());
    if (got == 0) return text;
    if (got > 0) {
      if (text.size() + got > most_bytes) return too_large();
      // Ask for the size only if the first read filled the buffer. Most files
      // are small ones in /proc, which need no `fstat`.
      struct stat status = {};
      if (text.empty() && std::cmp_equal(got, buffer.size()) &&
          fstat(file, &status) == 0) {
        if (std::cmp_greater(status.st_size, most_bytes)) return too_large();
        text.reserve(status.st_size);
      }
      text.append(buffer.data(), got);
    } else if (errno == EAGAIN && fcntl(file, F_SETFL, 0) == 0) {
      continue;  // A pipe with a writer: wait for it after all.
    } else if (errno != EINTR) {
      return StatusOf(errno);
    }
  }
}

bool Exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

std::string ReadLink(const std::string& path) {
  std::array<char, PATH_MAX> target;
  const ssize_t size = readlink(path.c_str(), target.data(), target.size());
  return size > 0 ? std::string(target.data(), size) : std::string();
}

std::string ReadText(const std::string& path) {
  std::string text = ReadFile(path).value_or("");
  absl::StripAsciiWhitespace(&text);
  return text;
}

std::optional<int64_t> LeadingNumber(absl::string_view text) {
  int64_t number = 0;
  const auto result =
      std::from_chars(text.data(), text.data() + text.size(), number);
  if (result.ec != std::errc()) return std::nullopt;
  return number;
}

std::optional<int64_t> ReadNumber(const std::string& path) {
  return LeadingNumber(ReadText(path));
}

std::vector<std::string> ListDirectory(const std::string& path) {
  std::vector<std::string> names;
  DIR* directory = opendir(path.c_str());
  if (directory == nullptr) return names;
  while (const dirent* entry = readdir(directory)) {
    const absl::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  closedir(directory);
  std::ranges::sort(names);
  return names;
}

std::optional<absl::string_view> FindValue(absl::string_view text,
                                           absl::string_view key) {
  constexpr absl::string_view kSeparators = ": \t";
  for (size_t at = text.find(key); at != absl::string_view::npos;
       at = text.find(key, at + 1)) {
    if (at > 0 && text[at - 1] != '\n') continue;
    absl::string_view rest = text.substr(at + key.size());
    rest = rest.substr(0, rest.find('\n'));
    const size_t start = rest.find_first_not_of(kSeparators);
    if (start == 0) continue;
    return rest.substr(std::min(start, rest.size()));
  }
  return std::nullopt;
}

std::optional<int64_t> FindNumber(absl::string_view text,
                                  absl::string_view key) {
  return LeadingNumber(FindValue(text, key).value_or(""));
}

std::vector<absl::string_view> SplitWords(absl::string_view text) {
  return absl::StrSplit(text, absl::ByAnyChar(" \t\r\n"), absl::SkipEmpty());
}

}  // namespace mpiwatch
