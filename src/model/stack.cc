#include "model/stack.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "absl/strings/str_cat.h"

namespace mpiwatch {
namespace {

bool IsStartUp(const Frame& frame) {
  constexpr std::array<std::string_view, 8> kNames = {"_start",
                                                      "__libc_start_main",
                                                      "__libc_start_main_impl",
                                                      "start_thread",
                                                      "clone",
                                                      "__libc_start_call_main",
                                                      "clone3",
                                                      "__clone3"};
  return std::ranges::find(kNames, frame.function) != kNames.end();
}

}  // namespace

std::string Describe(const Frame& frame) {
  std::string place = frame.line > 0 && !frame.file.empty()
                          ? absl::StrCat(frame.file, ":", frame.line)
                          : frame.file;
  if (frame.function.empty()) {
    if (!place.empty()) return place;
    if (frame.module.empty() && frame.offset == 0) return "unknown place";
    return absl::StrCat(frame.module, frame.module.empty() ? "0x" : "+0x",
                        absl::Hex(frame.offset));
  }
  const std::string& within = place.empty() ? frame.module : place;
  if (within.empty()) return frame.function;
  return absl::StrCat(frame.function, " (", within, ")");
}

std::string DescribeInStack(const Frame& frame) {
  return frame.runtime && !frame.function.empty() ? frame.function
                                                  : Describe(frame);
}

std::vector<const Frame*> ReadableFrames(const Stack& stack) {
  const Frame* own = OwnFrame(stack);
  std::vector<const Frame*> frames;
  if (own != nullptr && own != stack.frames.data()) frames.push_back(own - 1);
  for (const Frame& frame : stack.frames) {
    if (!IsStartUp(frame) && (own == nullptr || !frame.runtime)) {
      frames.push_back(&frame);
    }
  }
  // In a stripped program _start has no name, but it lies beyond these.
  const auto start = std::ranges::find_if(stack.frames, [](const Frame& frame) {
    return frame.function.starts_with("__libc_start_");
  });
  if (start != stack.frames.end()) {
    std::erase_if(frames, [&](const Frame* frame) { return frame > &*start; });
  }
  return frames;
}

std::string Describe(const Stack& stack, int most_frames) {
  std::string text;
  for (const Frame* frame : ReadableFrames(stack)) {
    if (!text.empty()) text += " <- ";
    if (most_frames-- <= 0) return text + "...";
    text += DescribeInStack(*frame);
  }
  return text;
}

const Frame* OwnFrame(const Stack& stack) {
  for (const Frame& frame : stack.frames) {
    if (frame.function.starts_with("__libc_start_")) break;
    if (!frame.runtime && !IsStartUp(frame)) return &frame;
  }
  return nullptr;
}

}  // namespace mpiwatch
