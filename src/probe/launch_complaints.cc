#include "probe/launch_complaints.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "model/host_list.h"

namespace mpiwatch {
namespace {

constexpr size_t kLongestNamed = 256;
constexpr size_t kMostNamedNodes = 1024;

// The text between two marks. An empty `after` is the end.
std::optional<std::string> Between(absl::string_view text,
                                   absl::string_view before,
                                   absl::string_view after) {
  const size_t mark = text.find(before);
  if (mark == absl::string_view::npos) return std::nullopt;
  text.remove_prefix(mark + before.size());
  const size_t end = after.empty() ? text.size() : text.find(after);
  if (end == absl::string_view::npos) return std::nullopt;
  return absl::StrCat(
      absl::StripAsciiWhitespace(text.substr(0, std::min(end, kLongestNamed))));
}

// The last word before a mark, without what leads up to a slash or an @.
std::string NameBefore(absl::string_view line, absl::string_view mark) {
  line = line.substr(0, line.find(mark));
  return absl::StrCat(line.substr(line.find_last_of("/@ ") + 1, kLongestNamed));
}

// Of the dynamic loader, which begins with the program's name.
std::optional<LaunchTrouble> ParseLoadersLine(absl::string_view line) {
  constexpr char kLoading[] = ": error while loading shared libraries: ";
  if (const auto library = Between(line, kLoading, ": cannot open"))
    return {{Obstacle::kNoLibrary, NameBefore(line, kLoading), *library}};
  if (const auto symbol = Between(line, ": undefined symbol: ", "");
      symbol && absl::StrContains(line, ": symbol lookup error: ")) {
    return {{Obstacle::kOldLibrary, NameBefore(line, ": symbol lookup"),
             "the symbol " + *symbol}};
  }
  if (const auto version = Between(line, ": version `", "' not found (");
      version) {
    return {{Obstacle::kOldLibrary, NameBefore(line, ": "),
             absl::StrCat("version ", *version, " of ",
                          NameBefore(line, ": version `"))}};
  }
  return std::nullopt;
}

std::optional<LaunchTrouble> ParseSshsLine(absl::string_view line) {
  const auto about = [](Obstacle obstacle, const std::string& host) {
    return LaunchTrouble{
        .obstacle = obstacle, .process = "ssh", .nodes = {host}};
  };
  if (const auto host = Between(line, "Could not resolve hostname ", ":"))
    return about(Obstacle::kUnknownHost, *host);
  if (const auto host = Between(line, "ssh: connect to host ", " port "))
    return about(Obstacle::kUnreachable, *host);
  if (absl::StrContains(line, ": Permission denied (") &&
      absl::StrContains(line, "@"))
    return about(Obstacle::kLoginRefused, NameBefore(line, ": Permission"));
  if (absl::StartsWith(line, "Host key verification failed"))
    return about(Obstacle::kHostKey, "");
  return std::nullopt;
}

// Hydra's and Slurm's daemons begin with "[proxy:0:1@node02]" and
// "slurmstepd-node02:".
std::optional<LaunchTrouble> ParseDaemonsLine(absl::string_view line) {
  constexpr struct {
    Obstacle obstacle;
    const char* before;
    const char* after;
  } kMessages[] = {
      {Obstacle::kNoDirectory, "unable to change wdir to ", " ("},
      {Obstacle::kNoDirectory, "couldn't chdir to `", "': "},
      {Obstacle::kNoProgram, "execvp error on file ", " ("},
      {Obstacle::kNoProgram, "error: execve(): ", ": "},
      {Obstacle::kOtherMpi, "Open MPI detected a mismatch in versions", " "}};
  for (const auto& [obstacle, before, after] : kMessages) {
    if (const auto subject = Between(line, before, after)) {
      return {{.obstacle = obstacle,
               .subject = *subject,
               .nodes = {Between(line, "slurmstepd-", ":")
                             .value_or(Between(line, "@", "]").value_or(""))}}};
    }
  }
  for (const char* daemon : {"orted", "prted", "hydra_pmi_proxy"}) {
    const size_t at = line.find(daemon);
    // Not "aborted" or "supported".
    if (at != absl::string_view::npos &&
        (at == 0 || !absl::ascii_isalpha(line[at - 1])) &&
        (absl::EndsWith(line, " not found") ||
         absl::EndsWith(line, ": No such file or directory")))
      return {{.obstacle = Obstacle::kNoDaemon, .subject = daemon}};
  }
  return std::nullopt;
}

// Open MPI's messages are blocks, with the names on lines of their own.
std::optional<LaunchTrouble> ParseOpenMpisBlock(absl::string_view text) {
  constexpr size_t kBlockBytes = 1500;
  const size_t start =
      std::min(text.find(" was unable to launch the specified"),
               text.find(" was unable to find the specified"));
  if (start == absl::string_view::npos) return std::nullopt;
  text = text.substr(start, kBlockBytes);
  const auto directory = Between(text, "\nWorking directory:", "\n");
  const auto program = Between(text, "\nExecutable:", "\n");
  if (!directory && !program) return std::nullopt;
  return {
      {.obstacle = directory ? Obstacle::kNoDirectory : Obstacle::kNoProgram,
       .subject = directory ? *directory : *program,
       .nodes = {Between(text, "\nNode:", "\n").value_or("")}}};
}

// "srun: error: node02: tasks 2-3: Exited with exit code 127"
std::vector<std::string> ParseSrunsFailedNodes(absl::string_view line) {
  if (!absl::StrContains(line, ": Exited with exit code ")) return {};
  return ParseHosts(Between(line, "srun: error: ", ": task").value_or(""))
      .value_or(std::vector<std::string>());
}

}  // namespace

std::vector<LaunchTrouble> ParseComplaints(absl::string_view output) {
  std::map<Obstacle, LaunchTrouble> found;
  const auto add = [&](std::optional<LaunchTrouble> one) {
    if (!one) return false;
    LaunchTrouble& all = found.try_emplace(one->obstacle, *one).first->second;
    if (all.subject != one->subject) return true;
    ++all.count;
    all.nodes.insert(all.nodes.end(), one->nodes.begin(), one->nodes.end());
    return true;
  };
  add(ParseOpenMpisBlock(output));
  std::vector<std::string> failed;
  for (absl::string_view line : absl::StrSplit(output, '\n')) {
    line = absl::StripTrailingAsciiWhitespace(line);
    if (!add(ParseLoadersLine(line)) && !add(ParseSshsLine(line)) &&
        !add(ParseDaemonsLine(line)) && failed.size() < kMostNamedNodes &&
        absl::EndsWith(line, " 127"))
      std::ranges::move(ParseSrunsFailedNodes(line),
                        std::back_inserter(failed));
  }
  std::vector<LaunchTrouble> troubles;
  for (auto& [obstacle, trouble] : found) {
    std::vector<std::string>& nodes = trouble.nodes;
    if (obstacle <= Obstacle::kOldLibrary) nodes = failed;
    std::erase(nodes, "");
    std::ranges::sort(nodes, HostLess);
    nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
    nodes.resize(std::min(nodes.size(), kMostNamedNodes));
    troubles.push_back(std::move(trouble));
  }
  return troubles;
}

std::optional<std::string> FindPendingPrompt(absl::string_view output) {
  output = absl::StripTrailingAsciiWhitespace(output);
  const absl::string_view line = output.substr(output.rfind('\n') + 1);
  if (absl::EndsWith(line, "'s password:"))
    return NameBefore(line, "'s password:");
  if (absl::StrContains(line, "continue connecting (yes/no") ||
      absl::StartsWith(line, "Enter passphrase for key") ||
      absl::EndsWith(line, "Password:"))
    return "";
  return std::nullopt;
}

bool SaysThatSrunGaveUp(absl::string_view output) {
  return absl::EndsWith(absl::StripTrailingAsciiWhitespace(output),
                        "error: Timed out waiting for job step to complete");
}

}  // namespace mpiwatch
