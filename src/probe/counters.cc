#include "probe/counters.h"

#include <unistd.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "probe/files.h"
#include "probe/kept_files.h"

namespace mpiwatch {
namespace {

std::string CpuFile(const std::string& root, int cpu, absl::string_view file) {
  return absl::StrCat(root, "/sys/devices/system/cpu/cpu", cpu, "/", file);
}

int64_t SumOf(const std::string& directory,
              std::initializer_list<const char*> files) {
  int64_t sum = 0;
  for (const char* file : files) {
    sum += RereadNumber(directory + file).value_or(0);
  }
  return sum;
}

// Containers' virtual interfaces come and go, and have random names.
bool BelongsToContainer(absl::string_view name) {
  return std::ranges::any_of(
      std::array{"veth", "docker", "br-", "cali", "virbr", "cni", "tap"},
      [&](const char* prefix) { return absl::StartsWith(name, prefix); });
}

void AddPorts(const std::string& root, std::vector<Link>& links) {
  const std::string devices = root + "/sys/class/infiniband/";
  for (const std::string& device : ListDirectory(devices)) {
    const std::string ports = absl::StrCat(devices, device, "/ports/");
    for (const std::string& port : ListDirectory(ports)) {
      const std::string directory = ports + port;
      // "2.5 Gb/sec (1X SDR)", "4: ACTIVE"
      const std::string rate = ReadText(directory + "/rate");
      double gigabits = 0;
      if (!absl::SimpleAtod(rate.substr(0, rate.find(' ')), &gigabits)) {
        gigabits = 0;
      }
      links.push_back(
          {.name = absl::StrCat(device, ":", port),
           .directory = directory,
           .port = true,
           .active = absl::EndsWith(ReadText(directory + "/state"), "ACTIVE"),
           .fabric = ReadText(directory + "/link_layer") == "InfiniBand",
           .bits_per_s = gigabits * 1e9});
    }
  }
}

}  // namespace

std::map<int, CpuTimes> ParseCpuTimes(absl::string_view text) {
  const auto ticks_per_s = static_cast<double>(sysconf(_SC_CLK_TCK));
  std::map<int, CpuTimes> times;
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    if (!absl::ConsumePrefix(&line, "cpu")) break;
    // N user nice system idle iowait irq softirq steal; the sum has no N.
    const std::vector<absl::string_view> words = absl::StrSplit(line, ' ');
    int cpu = 0;
    uint64_t idle = 0;
    uint64_t iowait = 0;
    uint64_t steal = 0;
    if (words.size() > 8 && absl::SimpleAtoi(words[0], &cpu) &&
        absl::SimpleAtoi(words[4], &idle) &&
        absl::SimpleAtoi(words[5], &iowait) &&
        absl::SimpleAtoi(words[8], &steal)) {
      times[cpu] = {.idle_s = static_cast<double>(idle + iowait) / ticks_per_s,
                    .stolen_s = static_cast<double>(steal) / ticks_per_s};
    }
  }
  return times;
}

std::optional<double> ParsePressure(absl::string_view text) {
  for (absl::string_view word :
       SplitWords(FindValue(text, "some").value_or(""))) {
    uint64_t microseconds = 0;
    if (absl::ConsumePrefix(&word, "total=") &&
        absl::SimpleAtoi(word, &microseconds)) {
      return static_cast<double>(microseconds) * 1e-6;
    }
  }
  return std::nullopt;
}

std::optional<PagingCounts> ReadPagingCounts(const std::string& root) {
  const std::string text = RereadText(root + "/proc/vmstat");
  const std::optional<int64_t> faults = FindNumber(text, "pgmajfault");
  if (!faults) return std::nullopt;
  return PagingCounts{
      .major_faults = *faults,
      .pages_swapped_in = FindNumber(text, "pswpin").value_or(0),
      // Linux 5.9 split this count.
      .refaults = FindNumber(text, "workingset_refault").value_or(0) +
                  FindNumber(text, "workingset_refault_file").value_or(0),
      .kills = FindNumber(text, "oom_kill").value_or(0),
      .stalled_s = ParsePressure(RereadText(root + "/proc/pressure/memory"))};
}

std::optional<int64_t> ReadMemoryBytes(absl::string_view name,
                                       const std::string& root) {
  const auto kibibytes = FindNumber(ReadText(root + "/proc/meminfo"), name);
  if (!kibibytes) return std::nullopt;
  return *kibibytes * 1024;
}

bool HasClock(int cpu, const std::string& root) {
  return Exists(CpuFile(root, cpu, "cpufreq/scaling_cur_freq"));
}

std::optional<double> ReadClockMhz(int cpu, const std::string& root) {
  const auto khz = ReadNumber(CpuFile(root, cpu, "cpufreq/scaling_cur_freq"));
  if (!khz) return std::nullopt;
  return static_cast<double>(*khz) / 1000;
}

std::optional<int64_t> ReadThermalEvents(int cpu, const std::string& root) {
  const std::string directory = CpuFile(root, cpu, "thermal_throttle/");
  const auto core = ReadNumber(directory + "core_throttle_count");
  if (!core) return std::nullopt;
  return *core + ReadNumber(directory + "package_throttle_count").value_or(0);
}

std::vector<Link> ReadLinks(const std::string& root) {
  std::vector<Link> links;
  const std::string interfaces = root + "/sys/class/net/";
  for (const std::string& name : ListDirectory(interfaces)) {
    const std::string directory = interfaces + name;
    if (BelongsToContainer(name) ||
        ReadText(directory + "/operstate") != "up") {
      continue;
    }
    // -1 where the driver does not know.
    const int64_t megabits = ReadNumber(directory + "/speed").value_or(0);
    links.push_back({.name = name,
                     .directory = directory,
                     .bits_per_s = 1e6 * static_cast<double>(
                                             std::max<int64_t>(0, megabits)),
                     .mtu = ReadNumber(directory + "/mtu")});
  }
  AddPorts(root, links);
  return links;
}

LinkCounts ReadLinkCounts(const Link& link) {
  if (link.port) {
    constexpr int64_t kBytesPerCount = 4;
    const std::string counters = link.directory + "/counters/";
    return {
        .sent_bytes = kBytesPerCount * SumOf(counters, {"port_xmit_data"}),
        .received_bytes = kBytesPerCount * SumOf(counters, {"port_rcv_data"}),
        // Symbol errors are not counted: most hit no packet, and those that do
        // are receive errors too.
        .errors = SumOf(counters, {"port_rcv_errors", "link_error_recovery",
                                   "link_downed"})};
  }
  // Dropped packets are not counted: a healthy link drops those of unknown
  // protocols.
  const std::string counters = link.directory + "/statistics/";
  return {.sent_bytes = SumOf(counters, {"tx_bytes"}),
          .received_bytes = SumOf(counters, {"rx_bytes"}),
          .errors = SumOf(counters, {"rx_errors", "tx_errors"})};
}

std::map<int, int64_t> ParseNumaMaps(absl::string_view text) {
  std::map<int, int64_t> bytes;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    if (!absl::StrContains(line, " anon=") ||
        absl::StrContains(line, "interleave")) {
      continue;
    }
    std::map<int, uint32_t> pages;
    uint32_t page_kibibytes = 4;
    for (absl::string_view word : SplitWords(line)) {
      std::pair<absl::string_view, absl::string_view> field =
          absl::StrSplit(word, '=');
      int node = 0;
      uint32_t value = 0;
      if (!absl::SimpleAtoi(field.second, &value)) continue;
      if (field.first == "kernelpagesize_kB") {
        page_kibibytes = value;
      } else if (absl::ConsumePrefix(&field.first, "N") &&
                 absl::SimpleAtoi(field.first, &node)) {
        pages[node] = value;
      }
    }
    for (const auto& [node, count] : pages) {
      // Capped so that no text can overflow the sum.
      constexpr double kMostBytes = 1e18;
      bytes[node] = static_cast<int64_t>(std::min(
          kMostBytes,
          static_cast<double>(bytes[node]) + 1024.0 * count * page_kibibytes));
    }
  }
  return bytes;
}

}  // namespace mpiwatch
