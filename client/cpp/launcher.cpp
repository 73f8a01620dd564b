#include "kiln/launcher.h"

#include <cstdlib>

#include "client/cpp/files/exported_call.h"
#include "client/cpp/wire.h"
#include "client/native/plan_messages.h"
#include "kiln/v1/kiln.pb.h"

namespace kiln::client {
namespace {

template <class Work>
auto with_client_errors(Work work) {
  try {
    return work();
  } catch (const kiln::Error& failure) {
    const kiln::ErrorDetail& detail = failure.detail();
    throw Error(static_cast<Code>(failure.code()), failure.what(),
                {.reason = static_cast<Reason>(detail.reason),
                 .subject = detail.subject,
                 .index = detail.index});
  }
}

bool asked_to_wait() {
  const char* setting = std::getenv("KILN_SYNC");
  const std::string_view text = setting != nullptr ? setting : "";
  if (!text.empty() && text != "0" && text != "1") {
    throw bad_argument("KILN_SYNC", "KILN_SYNC is '{}'; expected 1 or 0", text);
  }
  return text == "1";
}

template <class Pointer>
DeviceAddress address_in(const std::map<std::string, Pointer>& given, const char* kind,
                         const PlanBuffer& buffer, const PrepareOptions& options) {
  const auto found = given.find(buffer.name);
  if (found == given.end() || (found->second == nullptr && buffer.spec.count() > 0)) {
    throw bad_argument(buffer.name, "the launch has no memory for the {} {}, which is {}", kind,
                       buffer.name, buffer.spec.text());
  }
  const auto address = reinterpret_cast<DeviceAddress>(found->second);
  const auto promised = options.alignments.find(buffer.name);
  if (const uint32_t alignment = promised != options.alignments.end() ? promised->second : 16;
      address % alignment != 0) {
    throw bad_argument(
        buffer.name,
        "{} is at {:#x}, but was prepared for a multiple of {}; see PrepareOptions::alignments",
        buffer.name, address, alignment);
  }
  return address;
}

}  // namespace

struct Launcher::State : cuda::Launcher {
  using cuda::Launcher::Launcher;

  std::atomic<uint64_t> prepared = 0;
};

struct Prepared::State {
  std::shared_ptr<cuda::Launcher> launcher;  // It must end last.
  cuda::LoadedPlanPtr plan;
  PrepareOptions options;
  RunReport report;
  std::map<std::string, Placeholder> inputs;
  std::map<std::string, Placeholder> outputs;
};

const std::map<std::string, Placeholder>& Prepared::inputs() const { return state_->inputs; }
const std::map<std::string, Placeholder>& Prepared::outputs() const { return state_->outputs; }
uint64_t Prepared::scratch_bytes() const { return state_->plan->most_scratch_bytes(); }
const RunReport& Prepared::report() const { return state_->report; }

void Prepared::launch(CudaStream stream, const LaunchMemory& memory) const {
  with_client_errors([&] {
    const std::vector<PlanBuffer>& planned = state_->plan->plan().buffers;
    std::vector<DeviceAddress> buffers(planned.size());
    for (size_t i = 0; i < buffers.size(); ++i) {
      if (planned[i].is_output()) {
        buffers[i] = address_in(memory.outputs, "output", planned[i], state_->options);
      } else if (planned[i].is_input()) {
        buffers[i] = address_in(memory.inputs, "input", planned[i], state_->options);
      }
    }
    const auto scratch = reinterpret_cast<DeviceAddress>(memory.scratch);
    if (scratch_bytes() > 0 &&
        (scratch == 0 || scratch % cuda::LoadedPlan::kScratchAlignment != 0)) {
      throw bad_argument("scratch", "scratch is at {:#x}; expected {} bytes at a multiple of 256",
                         scratch, scratch_bytes());
    }
    cuda::Launcher& launcher = *state_->launcher;
    launcher.launch(state_->plan, launcher.begin(*state_->plan, stream), buffers, scratch);
  });
}

Launcher::Launcher(int gpu)
    : state_(with_client_errors([&] { return std::make_shared<State>(gpu, asked_to_wait()); })) {}

Prepared Launcher::prepare(const Client& client, const Call& call, const PrepareOptions& options,
                           const CallOptions& limits) const {
  v1::PrepareRequest request;
  request.mutable_card()->ParseFromString(write_card(state_->facts()));
  request.mutable_alignments()->insert(options.alignments.begin(), options.alignments.end());
  v1::PrepareResponse response;
  client.prepare(call, request, response, limits);
  return with_client_errors([&] {
    if (response.single_use()) {
      throw bad_argument(
          "seed", "{} would draw at random once, for every launch; pass the draw, or give a seed",
          call.op());
    }
    return loaded(response.plan().SerializeAsString(), options, as<RunReport>(response.report()));
  });
}

Prepared Launcher::load(const std::filesystem::path& folder) const {
  return with_client_errors([&] {
    return loaded(read_export(folder, state_->facts().arch()).SerializeAsString(), {}, {});
  });
}

Prepared Launcher::loaded(const std::string& plan, PrepareOptions options, RunReport report) const {
  // Each Prepared has __constant__ and __device__ variables of its own.
  Prepared::State made{state_, state_->load(read_plan(plan), ++state_->prepared, nullptr),
                       std::move(options), std::move(report)};
  for (const PlanBuffer& buffer : made.plan->plan().buffers) {
    const Placeholder spec{static_cast<DType>(buffer.spec.dtype), buffer.spec.shape};
    if (buffer.is_input()) {
      made.inputs[buffer.name] = spec;
    }
    if (buffer.is_output()) {
      made.outputs[buffer.name] = spec;
    }
  }
  return Prepared(std::make_shared<const Prepared::State>(std::move(made)));
}

void Launcher::check() const {
  with_client_errors([&] { state_->check(); });
}

}  // namespace kiln::client
