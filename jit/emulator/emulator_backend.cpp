#include "jit/emulator/emulator_backend.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "jit/core/architecture.h"
#include "jit/emulator/machine/grid.h"
#include "jit/emulator/machine/texture.h"
#include "jit/emulator/module.h"

namespace kiln {
namespace {

using emulator::Heap;

// Larger buffers get junk at their start only: pages cost nothing until they are touched.
constexpr uint64_t kJunkBytes = 1 << 20;

bool host_has_wide_vectors() {
#if defined(__x86_64__)
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
         __builtin_cpu_supports("bmi2");
#else
  return false;
#endif
}

// At least one for each emulated SM: a kernel may count on that many blocks running at once.
unsigned threads_per_launch() {
  cpu_set_t cores;
  const int count = sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 0;
  return std::max<unsigned>(count, emulator::kSmCount);
}

// What the launches of all streams have printed.
class Printed {
 public:
  void add(std::string_view text) {
    const std::lock_guard lock(mutex_);
    text_ += text.substr(0, kMostPrintedBytes - text_.size());
  }

  std::string take() {
    const std::lock_guard lock(mutex_);
    return std::exchange(text_, {});
  }

 private:
  std::mutex mutex_;
  std::string text_;
};

// Work is done by the time that each call returns.
class EmulatedStream final : public Stream {
 public:
  EmulatedStream(Heap& heap, Printed& printed, unsigned threads)
      : heap_(heap), printed_(printed), threads_(threads) {}

  DeviceAddress allocate(uint64_t bytes) override {
    const auto allocation = heap_.allocate(bytes);
    emulator::fill_with_junk({allocation->data.get(), std::min(bytes, kJunkBytes)});
    return allocation->address;
  }

  void release(DeviceAddress address) noexcept override { heap_.release(address); }

  void write(DeviceAddress to, std::span<const std::byte> from) override {
    std::copy_n(from.data(), from.size(), host_bytes(to, from.size()).get());
  }

  void read(std::span<std::byte> to, DeviceAddress from) override {
    std::copy_n(host_bytes(from, to.size()).get(), to.size(), to.data());
  }

  void copy(DeviceAddress to, DeviceAddress from, uint64_t bytes) override {
    if (bytes != 0) {
      std::memmove(host_bytes(to, bytes).get(), host_bytes(from, bytes).get(), bytes);
    }
  }

  void fill(DeviceAddress to, uint8_t value, uint64_t bytes) override {
    std::fill_n(host_bytes(to, bytes).get(), bytes, std::byte{value});
  }

  void launch(const KernelCall& call, const Cancellation& cancellation) override {
    const auto& kernel = *static_cast<const emulator::Kernel*>(call.function);
    std::string text;
    try {
      emulator::run_grid(heap_, kernel, call, threads_, cancellation, text, profile_);
    } catch (...) {
      printed_.add(text);
      throw;
    }
    printed_.add(text);
  }

  std::shared_ptr<const uint64_t> make_texture(DeviceAddress texels,
                                               const TextureFormat& format) override {
    const auto bytes = host_bytes(texels, emulator::texture_bytes(format));
    const auto handle = heap_.allocate(0);
    handle->texture = {format, bytes};
    return {&handle->address,
            [&heap = heap_, handle](const uint64_t* address) { heap.release(*address); }};
  }

  Profile profile(const std::function<void()>& prepare, const std::function<void()>& run) override {
    Profile counted;
    prepare();
    const std::shared_ptr<void> counting(profile_ = &counted,
                                         [this](void*) { profile_ = nullptr; });
    run();
    return counted;
  }

  void mark(size_t slot) override {
    marks_.resize(std::max(marks_.size(), slot + 1));
    marks_[slot] = Clock::now();
  }

  double elapsed_us(size_t from_slot, size_t to_slot) override {
    return std::chrono::duration<double, std::micro>(marks_.at(to_slot) - marks_.at(from_slot))
        .count();
  }

  void wait() override {}

 private:
  std::shared_ptr<std::byte> host_bytes(DeviceAddress address, uint64_t bytes) const {
    if (bytes == 0) {
      return nullptr;
    }
    const auto allocation = heap_.find(emulator::nearest_segment(address));
    const uint64_t offset = address - emulator::nearest_segment(address);
    if (!allocation || offset > allocation->bytes || bytes > allocation->bytes - offset) {
      throw error(Code::kInvalidArgument, "the {} bytes at {:#x} are not within one allocation",
                  bytes, address);
    }
    return {allocation, allocation->data.get() + offset};
  }

  Heap& heap_;
  Printed& printed_;
  unsigned threads_;
  Profile* profile_ = nullptr;
  std::vector<Clock::time_point> marks_;
};

class EmulatorBackend final : public Backend {
 public:
  EmulatorBackend(bool vectorised, bool checked) : vectorised_(vectorised), checked_(checked) {}

  const DeviceFacts& facts() const override { return facts_; }

  std::unique_ptr<Stream> make_stream() override {
    return std::make_unique<EmulatedStream>(heap_, printed_, threads_);
  }

  std::unique_ptr<Module> load(const std::string& code) override {
    return std::make_unique<emulator::EmulatedModule>(heap_, code, vectorised_, checked_);
  }

  std::shared_ptr<void> pin(std::span<std::byte> /*memory*/) override { return nullptr; }

  MemoryUse memory_use() override {
    const uint64_t used = heap_.used_bytes();
    return {.used_bytes = used, .reserved_bytes = used};
  }

  void trim() override {}  // Nothing is pooled.
  std::string take_printed() override { return printed_.take(); }
  bool poisoned() override { return false; }

  void pose_as(int capability) {
    facts_.name += fmt::format(" as sm_{}", capability);
    facts_.compute_capability = capability;
    facts_.max_shared_bytes = shared_bytes_per_block(capability);
  }

 private:
  DeviceFacts facts_{
      .id = "cpu",
      .name = "PTX emulator",
      .emulated = true,
      .compute_capability = 80,
      .sm_count = emulator::kSmCount,
      .max_shared_bytes = emulator::kMaxSharedBytes,
      .memory_bytes = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)) / 2};
  Heap heap_{facts_.memory_bytes};
  Printed printed_;
  unsigned threads_ = threads_per_launch();
  bool vectorised_;
  bool checked_;
};

}  // namespace

std::unique_ptr<Backend> make_emulator_backend(bool check_threads, std::optional<int> capability) {
  auto backend = std::make_unique<EmulatorBackend>(host_has_wide_vectors(), check_threads);
  if (capability) {
    backend->pose_as(*capability);
  }
  return backend;
}

std::unique_ptr<Backend> make_portable_emulator_backend() {
  return std::make_unique<EmulatorBackend>(false, false);
}

}  // namespace kiln
