#ifndef MPIWATCH_RENDER_TEXT_H_
#define MPIWATCH_RENDER_TEXT_H_

#include <string>
#include <string_view>

#include "model/report.h"

namespace mpiwatch {

// What goes to the job's stderr: two lines if no finding is above a note, and
// at most fifteen otherwise. The first is "mpiwatch: " and the whole verdict.
// The last names the report in `directory`, unless that is empty.
std::string RenderHead(const Report& report, std::string_view directory);

// At most four lines on a finding in a job that goes on running.
std::string RenderWarning(const Finding& finding, std::string_view directory);

// The start of report.txt: the findings, the waits, the stacks and the nodes.
std::string RenderStatus(const Report& report);

// report.txt.
std::string RenderText(const Report& report);

}  // namespace mpiwatch

#endif  // MPIWATCH_RENDER_TEXT_H_
