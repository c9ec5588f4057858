// The public calls other than regions. None touches a file.

#include "rank/api.h"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>

#include "rank/installation.h"
#include "rank/lifecycle.h"
#include "slot/text.h"

namespace mpiwatch::rank {
namespace {

using slot::Bulletin;

// The helper knows the directory once it has saved its first record.
constexpr int64_t kDirectoryPatienceNs = 2 * slot::kSecondNs;
// A helper that was killed may have left the bulletin half written.
constexpr int kMostReadings = 10'000;

std::atomic<double> timeout_s;
slot::Shared<bool> waited_for_directory;

void NoteProgress(slot::Rank& rank) {
  if (!rank.api.progressed) rank.api.progressed = true;
}

void StoreTimeout(slot::Rank& rank) {
  // Another thread may set its own value between our two steps.
  for (double seconds = timeout_s;; seconds = timeout_s) {
    rank.timeout_ms = seconds <= 0 ? static_cast<int32_t>(seconds)
                                   : static_cast<int32_t>(std::clamp<double>(
                                         seconds * 1e3, 1, INT32_MAX));
    if (seconds == timeout_s) return;
  }
}

size_t HandBack(std::string_view text, char* to, size_t size) {
  if (to != nullptr && size > 0) {
    const size_t length = std::min(text.size(), size - 1);
    memcpy(to, text.data(), length);
    to[length] = '\0';
  }
  return text.size();
}

struct Reading {
  size_t length;
  int health;
};

template <size_t kCapacity>
Reading ReadBulletin(const char (Bulletin::*field)[kCapacity], char* to,
                     size_t size) {
  static_assert(kCapacity <= MPIWATCH_MAX_TEXT);
  const slot::Rank* rank = ThisRank().rank();
  for (int i = 0; rank != nullptr && i < kMostReadings; ++i) {
    const Bulletin& bulletin = rank->api.bulletin;
    const uint32_t edition = bulletin.edition.Acquire();
    if (edition % 2 != 0) continue;
    const Reading reading = {HandBack(slot::View(bulletin.*field), to, size),
                             bulletin.health};
    std::atomic_thread_fence(std::memory_order_acquire);
    if (bulletin.edition == edition) return reading;
  }
  return {HandBack("", to, size), MPIWATCH_NO_VERDICT};
}

size_t RequestReport(char* directory, size_t size) {
  const auto read = [&] {
    return ReadBulletin<sizeof(Bulletin::directory)>(&Bulletin::directory,
                                                     directory, size)
        .length;
  };
  slot::Rank* rank = ThisRank().rank();
  if (rank == nullptr || rank->abandoned) return HandBack("", directory, size);
  // The helper finds it at its next look, so a loop makes no system call.
  rank->mailbox.reports_asked.AddAtomically(1);
  if (const size_t length = read(); length > 0 || waited_for_directory)
    return length;
  const int saved_errno = errno;
  slot::Futex never = 0;
  const int64_t deadline = slot::NowNs() + kDirectoryPatienceNs;
  while (read() == 0 && slot::NowNs() < deadline)
    slot::Sleep(never, 0, 5 * slot::kMillisecondNs);
  waited_for_directory = true;
  errno = saved_errno;
  return read();
}

}  // namespace

void ApplyEarlyTimeout(slot::Rank& rank) { StoreTimeout(rank); }

// A tool in front of us may define PMPI_Init too, but then MPI is still next.
bool IsBehindMpi() {
  const void* first = dlsym(RTLD_DEFAULT, "PMPI_Init");
  if (first == nullptr || IsOurs(first) ||
      dlsym(RTLD_NEXT, "PMPI_Init") != nullptr)
    return false;
  if (slot::ReadPlace().rank == 0) {
    slot::PrintLine(
        "not watching: MPI was loaded before libmpiwatch.so, which so sees no "
        "call. Put -lmpiwatch before the MPI libraries when you link, or set "
        "LD_PRELOAD=%s",
        FindInstallation().library);
  }
  return true;
}

}  // namespace mpiwatch::rank

namespace rank = mpiwatch::rank;
using mpiwatch::slot::Bulletin;

void mpiwatch_progress() {
  if (auto* slot = rank::ThisRank().rank()) rank::NoteProgress(*slot);
}

double mpiwatch_set_timeout(double seconds) {
  auto* slot = rank::ThisRank().rank();
  if (__builtin_isnan(seconds)) {
    if (slot != nullptr)
      rank::NoteMisuse(*slot, mpiwatch::slot::Misuse::kBadTimeout);
    return rank::timeout_s;
  }
  if (seconds < 0) seconds = MPIWATCH_PAUSED;
  const double before = rank::timeout_s.exchange(seconds);
  if (slot != nullptr && before != seconds) {
    // Or the end of a long pause would be a hang at once.
    rank::NoteProgress(*slot);
    rank::StoreTimeout(*slot);
  }
  return before;
}

size_t mpiwatch_request_report(char* directory, size_t size) {
  return rank::RequestReport(directory, size);
}

int mpiwatch_verdict(char* line, size_t size) {
  return rank::ReadBulletin<sizeof(Bulletin::verdict)>(&Bulletin::verdict, line,
                                                       size)
      .health;
}

size_t mpiwatch_exclude(char* hosts, size_t size) {
  return rank::ReadBulletin<sizeof(Bulletin::exclude)>(&Bulletin::exclude,
                                                       hosts, size)
      .length;
}

const char* mpiwatch_version() { return MPIWATCH_VERSION_TEXT; }
