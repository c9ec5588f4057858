#ifndef MPIWATCH_RENDER_HTML_H_
#define MPIWATCH_RENDER_HTML_H_

#include <string>

#include "model/report.h"

namespace mpiwatch {

// report.html: one file that needs no network and no scripts.
std::string RenderHtml(const Report& report);

}  // namespace mpiwatch

#endif  // MPIWATCH_RENDER_HTML_H_
