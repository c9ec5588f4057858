// Rank sets, host lists and names: what is read must survive being written.

#include <set>

#include "checks.h"
#include "model/host_list.h"
#include "model/rank_set.h"
#include "model/words.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using mpiwatch::Require;
  const std::string_view text(data, size);
  if (const auto ranks = mpiwatch::ParseRanks(text); ranks.ok()) {
    Require(mpiwatch::ParseRanks(mpiwatch::FormatRanks(*ranks)) == ranks,
            "ranks survive the round trip");
  }
  if (const auto hosts = mpiwatch::ParseHosts(text); hosts.ok()) {
    const auto again = mpiwatch::ParseHosts(mpiwatch::FormatHosts(*hosts));
    Require(again.ok() && std::set(again->begin(), again->end()) ==
                              std::set(hosts->begin(), hosts->end()),
            "hosts survive the round trip");
  }
  const std::string printable = mpiwatch::Printable(text);
  Require(mpiwatch::Printable(printable) == printable,
          "printable text stays as it is");
  return 0;
}
