// A rank may scribble over its slot. The input is a list of such scribbles: a
// table, a place in it, and four bytes.

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>

#include "base/text.h"
#include "watch/python_frames.h"
#include "watch/regions.h"
#include "watch/slot_reader.h"

namespace {

template <typename T>
std::span<std::byte> BytesOf(T& table) {
  return {reinterpret_cast<std::byte*>(&table), sizeof table};
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto rank = std::make_unique<mpiwatch::slot::Rank>();
  rank->size = 1000;
  const std::span<std::byte> tables[] = {BytesOf(rank->threads),
                                         BytesOf(rank->sites),
                                         BytesOf(rank->sites_used),
                                         BytesOf(rank->comms),
                                         BytesOf(rank->used_comms),
                                         BytesOf(rank->used_peers),
                                         BytesOf(rank->groups),
                                         BytesOf(rank->runs),
                                         BytesOf(rank->request_handles),
                                         BytesOf(rank->requests),
                                         BytesOf(rank->peer_keys),
                                         BytesOf(rank->peers),
                                         BytesOf(rank->limits_hit),
                                         BytesOf(rank->freed_comms),
                                         BytesOf(rank->api),
                                         BytesOf(rank->uncaught)};
  for (; size >= 7; data += 7, size -= 7) {
    const std::span<std::byte> table = tables[data[0] % std::size(tables)];
    const size_t place = data[1] + size_t{data[2]} * 256;
    memcpy(table.data() + place * 4 % table.size(), data + 3, 4);
  }
  mpiwatch::Standstill standstill;
  for (const auto& thread : mpiwatch::UsedThreads(*rank))
    standstill.threads.push_back({.wait = mpiwatch::ReadWait(*rank, thread)});
  std::map<uint64_t, mpiwatch::Communicator> communicators;
  mpiwatch::ReadTables(*rank, standstill, communicators);
  mpiwatch::ReadRole(*rank, "program");
  std::vector<mpiwatch::Region> regions;
  mpiwatch::AddRegions(*rank, 1, regions);
  mpiwatch::OpenRegion(*rank);
  std::vector<std::string> misuses;
  mpiwatch::AddMisuses(*rank, misuses);
  mpiwatch::UncaughtType(mpiwatch::base::View(rank->uncaught));
  return 0;
}
