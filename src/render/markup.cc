#include "render/markup.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "model/words.h"

namespace mpiwatch {

std::string Escape(std::string_view text) {
  return absl::StrReplaceAll(Printable(text), {{"&", "&amp;"},
                                               {"<", "&lt;"},
                                               {">", "&gt;"},
                                               {"\"", "&quot;"},
                                               {"'", "&#39;"}});
}

std::string Element(std::string_view tag, std::string_view text) {
  return absl::StrCat("<", std::string(tag), ">", Escape(text), "</",
                      std::string(tag.substr(0, tag.find(' '))), ">");
}

std::string Section(std::string_view id, std::string_view title,
                    std::string_view note, const std::string& html) {
  if (html.empty()) return "";
  return absl::StrCat(
      "<section id=", std::string(id), ">", Element("h2", title),
      note.empty() ? "" : Element("p class=hint", note), html, "</section>\n");
}

}  // namespace mpiwatch
