#ifndef MPIWATCH_TESTS_SIMULATOR_INVARIANTS_H_
#define MPIWATCH_TESTS_SIMULATOR_INVARIANTS_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/report.h"
#include "simulator/job.h"
#include "simulator/scripted_launcher.h"

namespace mpiwatch::simulator {

inline constexpr char kParentDirectory[] = "/work";
inline constexpr char kJobDirectory[] = "/work/mpiwatch-1";

// Holds what mpiwatch does against what truly happened. Whatever goes wrong:
//   1. A job has at most one final report, and each finding is printed at most
//      once.
//   2. A finding is withdrawn only on evidence that it is over.
//   3. No report says "no problem found" of a node, or a time, that it has no
//      record of. Nor does a node say that the job has no ranks.
//   4. No healthy node is blamed.
//   5. No rank is held past its deadline, and none is ended unless its own
//      settings ask for that and the job has stood still.
// To say nothing would keep all five. So, where nothing is in mpiwatch's way:
//   6. The job gets the right report, and is told of it.
class Invariants {
 public:
  Invariants(const Scenario& scenario, Scheduler& scheduler, Job& job)
      : scenario_(scenario), scheduler_(scheduler), job_(job) {}

  void OnSaved(const std::string& directory, const std::string& json);
  // By a command.
  void OnShown(const Report& report);
  // `files` is how the speaker reaches the job directory.
  void OnPrinted(const std::string& text, const FileClient& files);
  void OnReportAsked() { ++reports_asked_; }
  void OnSchedulerAsked() { ++scheduler_asked_; }
  void OnHoldRanOut(const Rank& rank);
  void OnLauncherHoldRanOut(bool monitor_disturbed);
  void OnEnded(const std::string& whom, OnHang own_setting);

  // Once the job and its helpers are gone. `rebuilt` is what `mpiwatch report`
  // then shows.
  void AtEnd(const ScriptedLauncher& launcher, const FileServer& server,
             const std::optional<Report>& saved_by_job,
             const std::optional<Report>& rebuilt);

  const std::optional<Report>& saved() const { return saved_; }
  const std::string& printed() const { return stderr_; }
  std::optional<double> hang_told_at_s() const { return hang_told_at_s_; }
  std::optional<double> ended_by_us_at_s() const { return ended_by_us_at_s_; }
  // Each starts with the number of its rule.
  const std::vector<std::string>& violations() const { return violations_; }

 private:
  struct Printed {
    int times = 0;
    bool uncoordinated = false;
  };

  void Violate(int rule, const std::string& what);
  void CheckSuccession(const Report& before, const Report& after);
  void CheckCoverage(const Report& report);
  void CheckBlame(const Report& report);
  // Whether it names the scenario's incident, and that is not over.
  bool IsTrue(const Finding& finding) const;
  bool WasPrinted(const std::string& word) const;

  const Scenario& scenario_;
  Scheduler& scheduler_;
  Job& job_;
  std::optional<Report> saved_;
  std::map<std::string, Printed> printed_;
  std::string stderr_;
  int reports_asked_ = 0;
  int scheduler_asked_ = 0;
  std::optional<double> hang_told_at_s_;
  std::optional<double> ended_by_us_at_s_;
  std::vector<std::string> violations_;
};

}  // namespace mpiwatch::simulator

#endif  // MPIWATCH_TESTS_SIMULATOR_INVARIANTS_H_
