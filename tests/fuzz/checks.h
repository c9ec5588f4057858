#ifndef MPIWATCH_TESTS_FUZZ_CHECKS_H_
#define MPIWATCH_TESTS_FUZZ_CHECKS_H_

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "model/json.h"
#include "render/html.h"
#include "render/text.h"

namespace mpiwatch {

inline void Require(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "broken promise: %s\n", promise);
  std::abort();
}

inline void CheckRendering(const Report& report) {
  const auto control = [](unsigned char c) { return c < ' ' && c != '\n'; };
  Require(std::ranges::none_of(RenderText(report), control),
          "the text has no control characters");
  Require(std::ranges::count(RenderHead(report, "d"), '\n') <= 15,
          "the head has at most fifteen lines");
  const std::string page = RenderHtml(report);
  Require(page.find("<script") == page.rfind("<script"),
          "the page has no script but ours");
  Require(ParseReport(ToJson(report)).ok(), "we can read what we write");
}

}  // namespace mpiwatch

#endif  // MPIWATCH_TESTS_FUZZ_CHECKS_H_
