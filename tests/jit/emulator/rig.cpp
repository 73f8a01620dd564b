#include "tests/jit/emulator/rig.h"

#include <gtest/gtest.h>

#include "jit/compile/nvrtc.h"

namespace kiln::test {

std::string compile_to_ptx(const std::string& source) {
  static const Nvrtc nvrtc(find_toolkit());
  return nvrtc
      .compile({.source = source,
                .arch = "compute_80",
                .options = {"-lineinfo", "-std=c++17", "--device-int128"}})
      .code;
}

std::string ptx_module(std::string_view text, int capability) {
  return fmt::format(".version 8.1\n.target sm_{}\n.address_size 64\n{}", capability, text);
}

Error failure_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& failure) {
    return failure;
  }
  return {Code::kInternal, "nothing was thrown"};
}

void expect_failure(const Error& failure, Code code,
                    std::initializer_list<std::string_view> parts) {
  const std::string_view message = failure.what();
  EXPECT_EQ(failure.code(), code) << message;
  for (const std::string_view part : parts) {
    EXPECT_NE(message.find(part), std::string_view::npos) << "no '" << part << "' in: " << message;
  }
}

}  // namespace kiln::test
