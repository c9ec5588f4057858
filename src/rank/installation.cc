#include "rank/installation.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "base/text.h"
#include "settings/site_defaults.h"

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
// The linker defines the two ends of this library.
extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start[], _end[];
// Every MPI that we can watch has this call, and we do not wrap it.
extern "C" [[gnu::weak]] int PMPI_Get_library_version(char* text, int* length);
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace mpiwatch::rank {
namespace {

Installation installation;

// `dladdr` would also search all our symbols.
const char* NameAsLoaded() {
  const char* name = "";
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* found) {
        if (!IsOurs(library->dlpi_phdr)) return 0;
        *static_cast<const char**>(found) = library->dlpi_name;
        return 1;
      },
      &name);
  return name;
}

bool IsLink(const char* path) {
  char target = 0;
  return readlink(path, &target, 1) >= 0;
}

// Whether PREFIX/lib/libmpiwatch.so really lies two levels below PREFIX. That
// is cheaper to tell than the real path, and every process of a job asks.
bool ShowsItsPrefix(const char* path) {
  char folder[256];
  const size_t length = base::BaseName(path) - path;
  if (path[0] != '/' || length > sizeof folder ||
      strstr(path, "/.") != nullptr || strstr(path, "//") != nullptr)
    return false;
  memcpy(folder, path, length);
  folder[length - 1] = '\0';
  return !IsLink(path) && !IsLink(folder);
}

// Before the library's other constructors, which read settings.
[[gnu::constructor(101)]] void LoadSiteDefaults() {
  const int saved_errno = errno;
  const char* loaded = NameAsLoaded();
  TheSiteDefaults().LoadBeside(
      ShowsItsPrefix(loaded) ? loaded : FindInstallation().library);
  errno = saved_errno;
}

}  // namespace

const Installation& FindInstallation() {
  if (installation.library[0] != '\0') return installation;
  if (realpath(NameAsLoaded(), installation.library) == nullptr)
    base::CopyText(installation.library, NameAsLoaded());
  const char* library = installation.library;
  const std::string_view folder(library, base::BaseName(library));
  base::Join(installation.program, sizeof installation.program,
             {folder, MPIWATCH_PROGRAM_FROM_LIBRARY});
  return installation;
}

bool IsOurs(const void* address) {
  return address >= __ehdr_start && address < _end;
}

bool StartedWithMpi() {
  return &PMPI_Get_library_version != nullptr &&
         dlsym(RTLD_NEXT, "PMPI_Init") != nullptr;
}

}  // namespace mpiwatch::rank
