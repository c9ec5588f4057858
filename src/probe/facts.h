#ifndef MPIWATCH_PROBE_FACTS_H_
#define MPIWATCH_PROBE_FACTS_H_

#include <sys/types.h>

#include <map>
#include <string>

#include "absl/strings/string_view.h"
#include "probe/topology.h"

// What should be the same on like nodes. What could not be read is absent.
// `root` stands in for "/" in tests.

namespace mpiwatch {

using Facts = std::map<std::string, std::string>;

// "libc" for /lib/libc-2.28.so: the same before and after an update.
std::string UnversionedName(absl::string_view path);

// Hardware, kernel and links.
Facts ReadMachineFacts(const Topology& topology, const std::string& root = "");

// A process's limits, shared file systems and tuning variables. It waits for
// the process's memory map, so it can block.
Facts ReadProcessFacts(pid_t pid, const std::string& root = "");

// The build ids of what a process has loaded. It opens those files, so it can
// block for good.
Facts ReadLibraryFacts(pid_t pid);

}  // namespace mpiwatch

#endif  // MPIWATCH_PROBE_FACTS_H_
