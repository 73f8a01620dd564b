#include "base/spinning.h"

#include <sched.h>

#include <cstdint>
#include <fstream>

namespace kiln {
namespace {

// As many as spin when both ends of all of a worker's data channels do.
constexpr int kCoresToSpin = 8;

}  // namespace

bool has_cores_to_spin() {
  // A container may see every core and have the time of a few. With no limit, the file says "max".
  std::ifstream limit("/sys/fs/cgroup/cpu.max");
  if (int64_t quota = 0, period = 0; limit >> quota >> period && quota < kCoresToSpin * period) {
    return false;
  }
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) >= kCoresToSpin;
}

}  // namespace kiln
