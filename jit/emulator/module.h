// PTX, loaded: its kernels decoded and its variables in memory.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "jit/device/backend.h"
#include "jit/emulator/machine/heap.h"
#include "jit/emulator/machine/kernel.h"

namespace kiln::emulator {

class EmulatedModule final : public Module {
 public:
  // With `vectorised`, the host must have AVX2 and FMA.
  EmulatedModule(Heap& heap, std::string_view ptx, bool vectorised);

  // Throws NOT_FOUND.
  const Kernel& kernel(const std::string& symbol) const;

 private:
  struct Release {
    Heap* heap;
    void operator()(const Allocation* allocation) const { heap->release(allocation->address); }
  };

  std::vector<std::unique_ptr<Allocation, Release>> variables_;
  std::map<std::string, Kernel> kernels_;
};

}  // namespace kiln::emulator
