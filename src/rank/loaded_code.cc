#include "rank/loaded_code.h"

#include <link.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <span>

#include "base/text.h"

namespace mpiwatch::rank {
namespace {

struct Survey {
  slot::LoadedCode& code;
  uint64_t fingerprint = 0;
};

// Returns 1 to give up.
int NoteObject(dl_phdr_info* object, size_t, void* argument) {
  auto& [code, fingerprint] = *static_cast<Survey*>(argument);
  const uintptr_t page = getauxval(AT_PAGESZ);
  const uintptr_t headers = reinterpret_cast<uintptr_t>(object->dlpi_phdr);
  if (headers / page * page == getauxval(AT_SYSINFO_EHDR)) return 0;  // vDSO
  // A relative name may mean another file in each rank. The program has none.
  if (object->dlpi_name[0] != '/' && object->dlpi_name[0] != '\0') return 1;
  fingerprint = base::Mix(fingerprint, base::HashText(object->dlpi_name));
  for (const auto& header : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    if (header.p_type != PT_LOAD || (header.p_flags & PF_X) == 0) continue;
    if (code.count == slot::kMostSegments) return 1;
    const uintptr_t begin = object->dlpi_addr + header.p_vaddr;
    code.segments[code.count++] = {
        begin / page * page,
        (begin + header.p_filesz + page - 1) / page * page};
    fingerprint = base::Mix(fingerprint, header.p_offset);
    fingerprint = base::Mix(fingerprint, header.p_filesz);
  }
  return 0;
}

bool MixLink(const char* path, uint64_t& fingerprint) {
  const int saved_errno = errno;
  char target[PATH_MAX];
  const ssize_t size = readlink(path, target, sizeof target);
  errno = saved_errno;
  if (size <= 0) return false;
  fingerprint = base::Mix(fingerprint,
                          base::HashText({target, static_cast<size_t>(size)}));
  return true;
}

}  // namespace

void NoteLoadedCode(slot::LoadedCode& code) {
  Survey survey = {code};
  if (MixLink("/proc/self/exe", survey.fingerprint) &&
      MixLink("/proc/self/ns/mnt", survey.fingerprint) &&
      dl_iterate_phdr(NoteObject, &survey) == 0)
    code.fingerprint.Publish(survey.fingerprint);
}

}  // namespace mpiwatch::rank
