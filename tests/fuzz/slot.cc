// A rank may scribble over its slot. The input is a list of such scribbles: a
// table, a place in it, and four bytes.

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>

#include "node/slot_reader.h"

namespace {

template <typename T>
std::span<std::byte> BytesOf(T& table) {
  return {reinterpret_cast<std::byte*>(&table), sizeof table};
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto rank = std::make_unique<mpiwatch::slot::Rank>();
  rank->size = 1000;
  const std::span<std::byte> tables[] = {
      BytesOf(rank->threads),         BytesOf(rank->sites),
      BytesOf(rank->sites_used),      BytesOf(rank->comms),
      BytesOf(rank->groups),          BytesOf(rank->runs),
      BytesOf(rank->request_handles), BytesOf(rank->requests),
      BytesOf(rank->peer_keys),       BytesOf(rank->peers),
      BytesOf(rank->limits_hit)};
  for (; size >= 6; data += 6, size -= 6) {
    const std::span<std::byte> table = tables[data[0] % std::size(tables)];
    memcpy(table.data() + size_t{data[1]} * 4 % table.size(), data + 2, 4);
  }
  mpiwatch::Standstill standstill;
  for (const auto& thread : mpiwatch::UsedThreads(*rank))
    standstill.threads.push_back({.wait = mpiwatch::ReadWait(*rank, thread)});
  std::map<uint64_t, mpiwatch::Communicator> communicators;
  mpiwatch::ReadTables(*rank, standstill, communicators);
  mpiwatch::ReadRole(*rank, "program");
  return 0;
}
