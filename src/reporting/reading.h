#ifndef MPIWATCH_REPORTING_READING_H_
#define MPIWATCH_REPORTING_READING_H_

#include "absl/status/statusor.h"
#include "exchange/exchange.h"
#include "runtime/runtime.h"

namespace mpiwatch {

// One reading of all records, with the time that it took.
inline absl::StatusOr<RecordNews> TakeReading(Runtime& runtime,
                                              Exchange& exchange) {
  const double began_s = runtime.Now().s;
  absl::StatusOr<RecordNews> news = exchange.ReceiveRecords();
  if (news.ok()) news->reading_s = runtime.Now().s - began_s;
  return news;
}

}  // namespace mpiwatch

#endif  // MPIWATCH_REPORTING_READING_H_
