#ifndef MPIWATCH_RENDER_PICTURES_H_
#define MPIWATCH_RENDER_PICTURES_H_

#include <string>

#include "model/report.h"

// Parts of the page, of bounded size. Each is empty if it has no data.

namespace mpiwatch {

std::string HeatMaps(const Report& report);
std::string BindingMap(const Report& report);
std::string WaitPicture(const Report& report);

}  // namespace mpiwatch

#endif  // MPIWATCH_RENDER_PICTURES_H_
