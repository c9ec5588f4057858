#include "rank/recorder.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>

#include "rank/first_callers.h"
#include "rank/language_bindings.h"

namespace mpiwatch::rank {

constinit thread_local Recorder* this_recorder
    [[gnu::tls_model("initial-exec")]] = nullptr;
base::Shared<bool> several_threads;

namespace {

// Calls closer together than this are timed with the coarse clock. Two readings
// of the exact one cost about 50 ns, which is 0.5% of this.
constexpr int64_t kDenseCallNs = 10'000;
// Polls closer together than this leave no room for work between them.
constexpr int64_t kTightPollNs = 2'000;
// A spinning thread may lose its CPU for a time slice. A longer gap is work.
constexpr int64_t kLongestSpinGapNs = 20 * base::kMillisecondNs;
constexpr int kMostBindingFrames = 4;
constexpr int kSiteProbes = 16;

// Its stamp is 0, and so never the one that a recorder keeps for it.
const Tick kNoTick = {};
constexpr uint64_t kStaleStamp = UINT64_MAX;

const Tick* kernel_tick = &kNoTick;
std::atomic<slot::Rank*> recording_into;
std::atomic<Recorder*> recorders;  // A list that only grows.
std::atomic<int> recorder_count;
pthread_key_t release_key;

void ReleaseRecorder(void* value) {
  auto& recorder = *static_cast<Recorder*>(value);
  if (recording_into.load() == nullptr) return;
  this_recorder = nullptr;
  recorder.thread->frame = 0;
  recorder.thread->tid = 0;
  recorder.in_use.Publish(false);
}

Recorder* NewRecorder(slot::Rank& rank) {
  void* memory = mmap(nullptr, sizeof(Recorder), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) {
    NoteLimit(rank, slot::Limit::kThreads);
    return nullptr;
  }
  auto& recorder = *static_cast<Recorder*>(memory);
  const int index = recorder_count.fetch_add(1);
  if (index > 0) several_threads = true;
  if (index >= slot::kMostThreads) NoteLimit(rank, slot::Limit::kThreads);
  recorder.thread = index < slot::kMostThreads ? &rank.threads[index]
                                               : &recorder.unseen_thread;
  recorder.number = index + 1;
  recorder.rank = &rank;
  recorder.clock = CLOCK_MONOTONIC;
  recorder.tick = &kNoTick;
  recorder.stamp = kStaleStamp;
  recorder.batch_left = kBatchCalls;
  recorder.batch_began_ns = base::NowNs();
  recorder.in_use = true;
  recorder.next = recorders.load();
  while (!recorders.compare_exchange_weak(recorder.next, &recorder)) {
  }
  return &recorder;
}

Recorder* AcquireRecorder() {
  slot::Rank* rank = recording_into.load();
  if (rank == nullptr) return nullptr;
  const int saved_errno = errno;
  Recorder* recorder = recorders.load();
  while (recorder != nullptr && !recorder->in_use.Replace(false, true))
    recorder = recorder->next;
  if (recorder == nullptr) recorder = NewRecorder(*rank);
  if (recorder != nullptr) {
    recorder->thread->tid = static_cast<pid_t>(syscall(SYS_gettid));
    pthread_setspecific(release_key, recorder);
  }
  errno = saved_errno;
  return this_recorder = recorder;
}

// The thread's entry for a key. With `add`, null only if a table is full.
slot::Site* FindSite(Recorder& recorder, uint64_t key, bool add) {
  slot::Rank& rank = *recorder.rank;
  for (int probe = 0; probe < kSiteProbes; ++probe) {
    uint16_t& index =
        recorder.site_index[(SiteHash(key) + probe) % kSiteIndexSize];
    if (index != 0 && (rank.sites[index].key & ~slot::kSiteInBinding) == key)
      return &rank.sites[index];
    if (index != 0) continue;
    if (!add || rank.sites_used >= slot::kMostSites) return nullptr;
    const uint32_t fresh = rank.sites_used.AddAtomically(1);
    if (fresh >= slot::kMostSites) return nullptr;
    index = fresh;
    rank.sites[index].key = key;
    return &rank.sites[index];
  }
  return nullptr;
}

uintptr_t WordAt(const void* frame, uint32_t offset) {
  return *reinterpret_cast<const uintptr_t*>(static_cast<const char*>(frame) +
                                             offset);
}

// Finds the program's call site, beyond any Fortran or C++ binding. A binding's
// frame has the same size on every call, so once the offset of its return
// address is known, reading that takes one load. Each new call site is checked
// once by real unwinding, in case the size varies after all.
slot::Site* FindCallersSite(Recorder& recorder, slot::CallId id,
                            const void* frame) {
  uintptr_t address =
      static_cast<const slot::FrameRecord*>(frame)->return_address();
  uint32_t offset = 0;
  for (int depth = 0;; ++depth) {
    const uint64_t key = slot::SiteKey(address, id);
    slot::Site* site = FindSite(recorder, key, false);
    if (site == nullptr) {
      site = FindSite(recorder, key, true);
      if (site != nullptr && depth < kMostBindingFrames &&
          InLanguageBinding(address)) {
        site->caller_offset = FindCallerOffset(frame, offset, address);
        if (site->caller_offset != 0) site->key = key | slot::kSiteInBinding;
      }
    }
    if (site == nullptr || (site->key & slot::kSiteInBinding) == 0) return site;

    const uintptr_t caller =
        WordAt(frame, site->caller_offset) & slot::kAddressBits;
    const bool plausible =
        caller == slot::SiteAddress(caller) && depth < kMostBindingFrames;
    const bool known =
        plausible &&
        FindSite(recorder, slot::SiteKey(caller, id), false) != nullptr;
    if (!known &&
        (!plausible || recorder.rank->sites_used >= slot::kMostSites ||
         FindCallerOffset(frame, offset, address) != site->caller_offset)) {
      site->key = key;
      return site;
    }
    offset = site->caller_offset;
    address = caller;
  }
}

void ChargeWaiting(Recorder& recorder, int64_t ns) {
  recorder.rank->sites[recorder.thread->site].ns += ns;
  recorder.thread->wait_ns += ns;
}

void ChooseClock(Recorder& recorder, bool coarse) {
  if (coarse == (recorder.clock == CLOCK_MONOTONIC_COARSE)) return;
  recorder.clock = coarse ? CLOCK_MONOTONIC_COARSE : CLOCK_MONOTONIC;
  recorder.tick = coarse ? kernel_tick : &kNoTick;
  recorder.stamp = kStaleStamp;
}

// A site's short calls might all fall between ticks, and so seem to take no
// time.
void BeginExactBatch(Recorder& recorder) {
  if (recorder.spinning) return;
  ChooseClock(recorder, /*coarse=*/false);
  recorder.batch_left = kBatchCalls + 1;  // The present call is yet to count.
  recorder.batch_began_ns = base::NowNs();
}

}  // namespace

void StartRecording(slot::Rank& rank) {
  if (recording_into.load() != nullptr) return;
  for (slot::CallId id = 0; id < slot::kCallCount; ++id)
    rank.sites[id].key = slot::SiteKey(0, id);
  rank.sites_used = slot::kCallCount;
  if (const Tick* tick = FindTick()) kernel_tick = tick;
  if (pthread_key_create(&release_key, ReleaseRecorder) == 0)
    recording_into = &rank;
}

void StopRecordingInChild() {
  recording_into = nullptr;
  this_recorder = nullptr;
}

slot::Thread* ReserveThread(slot::Rank& rank) {
  several_threads = true;
  const Recorder* recorder = NewRecorder(rank);
  return recorder != nullptr ? recorder->thread : nullptr;
}

void NoteLimit(slot::Rank& rank, slot::Limit limit) {
  rank.limits_hit.SetBits(1U << static_cast<int>(limit));
}

Recorder* FindRecorder(const void* frame) {
  if (this_recorder == nullptr) return AcquireRecorder();
  // An error handler can leave a call by an exception or longjmp. So a call is
  // open only while its wrapper's frame still stands above ours.
  const slot::Thread& thread = *this_recorder->thread;
  const auto* outer =
      reinterpret_cast<const slot::FrameRecord*>(thread.frame.get());
  const bool nested =
      frame < outer && outer->return_address() == thread.return_address;
  return nested ? nullptr : this_recorder;
}

uint16_t CountAtNewSite(Recorder& recorder, slot::CallId id,
                        const void* frame) {
  slot::Site* site = FindCallersSite(recorder, id, frame);
  if (site == nullptr) {
    NoteLimit(*recorder.rank, slot::Limit::kSites);
    recorder.rank->sites[id].count.AddAtomically(1);
    return id;
  }
  if (site->count == 0) {
    NoteFirstCaller(*recorder.rank, *site);
    BeginExactBatch(recorder);
  }
  site->count += 1;
  const uint32_t home =
      HomeOf<kSiteCacheSize>(slot::SiteAddress(site->key) + id);
  return recorder.site_cache[home] = site - recorder.rank->sites;
}

void BeginBatch(Recorder& recorder) {
  const int64_t now = base::NowNs();
  const int64_t elapsed = now - recorder.batch_began_ns;
  if (recorder.spinning)
    ChargeWaiting(recorder, std::min(elapsed, kLongestSpinGapNs));
  const bool only_failed_polls = recorder.thread->epoch == recorder.batch_epoch;
  recorder.spinning = only_failed_polls && elapsed < kBatchCalls * kTightPollNs;
  ChooseClock(recorder, /*coarse=*/elapsed < kBatchCalls * kDenseCallNs);
  recorder.batch_left = kBatchCalls;
  recorder.batch_began_ns = now;
  recorder.batch_epoch = recorder.thread->epoch;
}

void ReadClock(Recorder& recorder) {
  // The stamp comes first, so that a tick in between leaves it stale.
  if (recorder.tick != &kNoTick) recorder.stamp = recorder.tick->Stamp();
  recorder.now_ns = base::NowNs(recorder.clock);
}

void ChargeCall(Recorder& recorder) {
  ReadClock(recorder);
  const int64_t ns = recorder.now_ns - recorder.thread->entered_ns;
  recorder.thread->entered_ns = 0;
  ChargeWaiting(recorder, ns);
}

void StopSpinning(Recorder& recorder, bool in_poll) {
  // If the program gave up polling, it may have worked since the last poll.
  const int64_t polls = kBatchCalls - recorder.batch_left + 1;
  const int64_t most = in_poll ? kLongestSpinGapNs : polls * kTightPollNs;
  ChargeWaiting(recorder,
                std::min(base::NowNs() - recorder.batch_began_ns, most));
  recorder.spinning = false;
}

}  // namespace mpiwatch::rank
