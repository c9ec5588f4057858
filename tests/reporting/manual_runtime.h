#ifndef MPIWATCH_TESTS_REPORTING_MANUAL_RUNTIME_H_
#define MPIWATCH_TESTS_REPORTING_MANUAL_RUNTIME_H_

#include <functional>
#include <memory>

#include "runtime/runtime.h"

namespace mpiwatch {

// Its clock moves only when somebody sleeps.
class ManualRuntime final : public Runtime {
 public:
  Time Now() override { return now_; }
  void Sleep(double seconds) override { now_.s += seconds; }
  std::unique_ptr<Doorbell> NewDoorbell() override {
    return SystemRuntime().NewDoorbell();
  }
  void StartThread(std::function<void()> body) override { body(); }

 private:
  Time now_;
};

}  // namespace mpiwatch

#endif  // MPIWATCH_TESTS_REPORTING_MANUAL_RUNTIME_H_
