// kiln-worker: holds one device for the server, until the server hangs up.

#include <malloc.h>

#include <cstdio>
#include <cstdlib>
#include <thread>

#include "jit/core/attribute.h"
#include "jit/core/process/child_process.h"
#include "jit/core/process/shared_memory.h"
#include "jit/cuda/cuda_backend.h"
#include "jit/emulator/emulator_backend.h"
#include "jit/worker/worker.h"
#include "jit/worker/worker_confinement.h"
#include "jit/worker/worker_options.h"

namespace kiln {
namespace {

constexpr uint64_t kGuardBytes = 16 << 10;

std::unique_ptr<Backend> open_backend(const WorkerSetup& setup, std::string& note) {
  const std::string& device = setup.device;
  if (is_emulator(device)) {
    return make_emulator_backend(setup.for_jobs, emulated_capability(device));
  }
  // Loaded lazily, a kernel would load inside the events that time its first launch.
  setenv("CUDA_MODULE_LOADING", "EAGER", 1);
  if (device != "auto") {
    return make_cuda_backend(
        static_cast<int>(parse_number<int64_t>(device.substr(device.find(':') + 1)).value()),
        setup.for_jobs, setup.cupti);
  }
  try {
    return make_cuda_backend(0, setup.for_jobs, setup.cupti);
  } catch (const Error& failure) {
    // A GPU that is there but does not work is worth an error, not a silent thousandfold slowdown.
    if (failure.detail().reason != Reason::kNoDevice) {
      throw error(failure.code(), "{}; to use the emulator, pass --device cpu", failure.what());
    }
    note = fmt::format("kernels run on the emulator: {}", failure.what());
    return make_emulator_backend(setup.for_jobs);
  }
}

// A driver that is denied something says only that a system call failed.
Failure failure_to_start(bool confined_on_gpu) {
  Failure failure = Failure::of(current_error());
  if (confined_on_gpu && failure.code == Code::kInternal) {
    failure.message +=
        "; if other CUDA programs run here, try --unconfined-workers or KILN_UNCONFINED_WORKERS=1";
  }
  return failure;
}

void serve(Channel& control, std::span<char*> arguments) {
  auto first = control.receive();
  if (!first) {
    return;
  }
  const auto setup = decode<WorkerSetup>(std::move(first->bytes));
  const SharedMemory shared(std::move(first->descriptors.at(0)));
  WorkerHello hello;
  std::optional<LocalDevice> device;
  const bool confined = !arguments.empty() && arguments[0] == std::string_view(kConfineArgument);
  const bool wants_gpu = !is_emulator(setup.device);
  try {
    if (confined) {
      confine_worker(setup, {arguments.begin() + 1, arguments.end()});
    }
    std::unique_ptr<Backend> backend = open_backend(setup, hello.note);
    // The emulator checks every access, and margins would hide some from it.
    const bool guarded = setup.for_jobs && !backend->facts().emulated;
    device.emplace(std::move(backend), setup.module_bytes, guarded ? kGuardBytes : 0);
    if (!device->facts().emulated) {
      // The first call should not pay for the first stream, events and pool memory.
      Plan plan{.guarded = guarded};
      plan.add_buffer("", BufferRole::kScratch, {}, BufferStart::kZeros);
      device->run({.plan = plan, .bindings = {{}}}, {});
    }
  } catch (const std::exception&) {
    control.send(encode(WorkerHello{.failure = failure_to_start(confined && wants_gpu)}));
    return;
  }
  const auto pin = device->backend().pin(shared.bytes());
  hello.facts = device->facts();
  if (is_emulator(setup.device)) {
    hello.facts.id = setup.device;
  }

  Worker worker(*device, setup);
  std::vector<std::jthread> threads;
  auto* staging = reinterpret_cast<Staging*>(shared.bytes().data());
  for (FileDescriptor& socket : std::span(first->descriptors).subspan(1)) {
    threads.emplace_back([&worker, channel = Channel(std::move(socket)),
                          slice = staging++]() mutable { worker.serve(channel, slice); });
  }
  control.send(encode(hello));
  worker.serve(control, nullptr);
}

}  // namespace
}  // namespace kiln

int main(int argc, char** argv) {
  // Left alone, malloc raises these limits to suit the largest block freed, and then each thread's
  // arena keeps twice as much. The emulator's tensors are such blocks.
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  mallopt(M_TRIM_THRESHOLD, 2 << 20);
  try {
    kiln::Channel channel = kiln::attach_to_parent();
    kiln::serve(channel, std::span(argv, argc).subspan(1));
    return 0;
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "kiln-worker: %s\n", failure.what());
    return 1;
  }
}
