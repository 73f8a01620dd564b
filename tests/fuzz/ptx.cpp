// Any text is either refused or runs, and a kernel reaches nothing but the memory that it is given.
#include "jit/emulator/machine/grid.h"
#include "jit/emulator/module.h"
#include "jit/emulator/ptx/parser.h"
#include "tests/fuzz/require.h"

namespace kiln::emulator {
namespace {

// Every eight bytes of every argument are a pointer to one buffer, or as a count, 0.
void launch(Heap& heap, const Kernel& kernel) {
  const std::shared_ptr<Allocation> buffer = heap.allocate(8192);
  const std::shared_ptr<Allocation> texels = heap.allocate(8192);
  // The pointer serves as a texture's handle too.
  buffer->texture = {{.channels = 2, .rank = 2, .extents = {32, 32}, .linear = true},
                     {texels, texels->data.get()}};
  const std::vector<uint64_t> pointers(4096, buffer->address);
  std::vector<ArgumentBytes> arguments;
  arguments.reserve(kernel.parameters.size());
  for (const Extent& parameter : kernel.parameters) {
    arguments.push_back(std::as_bytes(std::span(pointers)).first(parameter.bytes));
  }
  const Geometry geometry{
      .grid = {2}, .block = {64}, .shared_bytes = 100, .cooperative = kernel.ops.size() % 2 == 0};
  const KernelCall call{&kernel, geometry, arguments};
  std::string printed;
  run_grid(heap, kernel, call, 1, Cancellation({}, Clock::now() + Cancellation::kPollInterval),
           printed, nullptr);
}

void load_and_launch(std::string_view text) {
  Heap heap(1 << 20);
  const EmulatedModule module(heap, text, /*vectorised=*/false, /*checked=*/true);
  const Syntax syntax = parse_ptx(text);
  for (const auto& [name, function] : syntax.functions) {
    if (function.is_entry) {
      launch(heap, module.kernel(std::string(name)));
    }
  }
}

}  // namespace
}  // namespace kiln::emulator

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    kiln::emulator::load_and_launch({reinterpret_cast<const char*>(data), size});
  } catch (const kiln::Error& failure) {
    kiln::fuzz::require(failure.code() != kiln::Code::kInternal, "a failure is the kernel's own");
  }
  return 0;
}
