#include "server/wire/utf8.h"

#include <algorithm>

namespace kiln {
namespace {

// The length of the character that `text` starts with, or 0. See table 3-7 of the Unicode standard.
size_t character_length(std::string_view text) {
  const auto within = [&](size_t at, int least, int most) {
    return at < text.size() && static_cast<unsigned char>(text[at]) >= least &&
           static_cast<unsigned char>(text[at]) <= most;
  };
  if (within(0, 0, 0x7f)) {
    return 1;
  }
  const int lead = static_cast<unsigned char>(text[0]);
  const size_t length = 2 + size_t{lead >= 0xe0} + size_t{lead >= 0xf0};
  const int least = lead == 0xe0 ? 0xa0 : (lead == 0xf0 ? 0x90 : 0x80);
  const int most = lead == 0xed ? 0x9f : (lead == 0xf4 ? 0x8f : 0xbf);
  const bool formed = within(0, 0xc2, 0xf4) && within(1, least, most) &&
                      (length < 3 || within(2, 0x80, 0xbf)) &&
                      (length < 4 || within(3, 0x80, 0xbf));
  return formed ? length : 0;
}

}  // namespace

std::string valid_utf8(std::string_view text, size_t most_bytes) {
  std::string result;
  while (!text.empty() && result.size() < most_bytes) {
    const size_t length = character_length(text);
    result += length > 0 ? text.substr(0, length) : "?";
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return text.empty() ? result : result + "...";
}

}  // namespace kiln
