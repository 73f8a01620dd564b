#include "jit/builtin/embedded.h"

namespace kiln {

SourcePtr embedded_source(std::string_view path, EmbeddedFiles files) {
  files.merge(builtin_files());
  Headers headers;
  std::vector<std::string_view> unread{files.at(path)};
  while (!unread.empty()) {
    const std::string_view text = unread.back();
    unread.pop_back();
    constexpr std::string_view kInclude = "#include \"";
    for (size_t at = 0; (at = text.find(kInclude, at)) != kNone;) {
      at += kInclude.size();
      const auto header = files.find(text.substr(at, text.find('"', at) - at));
      if (header != files.end() && headers.emplace(*header).second) {
        unread.push_back(header->second);
      }
    }
  }
  return std::make_shared<Source>(std::string(path.substr(path.rfind('/') + 1)),
                                  std::string(files.at(path)), std::move(headers),
                                  Source::Saved::kAsUtf8);
}

}  // namespace kiln
