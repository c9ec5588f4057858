#ifndef MPIWATCH_EXCHANGE_SPAWNED_WORLDS_H_
#define MPIWATCH_EXCHANGE_SPAWNED_WORLDS_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "exchange/file_system.h"
#include "model/node_record.h"
#include "model/report.h"

namespace mpiwatch {

bool HasSpawned(const NodeRecord& record);

// Reads the reports of the worlds that a job has spawned. It touches no file
// until a record shows that the job spawns.
class SpawnedWorlds {
 public:
  void Notice(const NodeRecord& record);

  // All of them, if any has changed since the last reading.
  std::optional<std::vector<SpawnedWorld>> Read(FileSystem& files,
                                                const std::string& directory);

 private:
  struct Known {
    Edition edition;
    SpawnedWorld world;
  };

  bool job_spawns_ = false;
  std::map<std::string, Known> known_;  // By the name of the directory.
};

}  // namespace mpiwatch

#endif  // MPIWATCH_EXCHANGE_SPAWNED_WORLDS_H_
