#include "server/devices/device_choice.h"

#include <algorithm>
#include <cctype>
#include <tuple>

#include "base/nearest_name.h"
#include "jit/core/attribute.h"
#include "jit/core/error.h"
#include "jit/worker/worker_options.h"

namespace kiln {
namespace {

std::string checked_device(const std::string& name) {
  if (name == "cuda") {
    return "cuda:0";
  }
  if (name == "auto" || name == "all" || name == "cpu" || emulated_capability(name)) {
    return name;
  }
  for (const std::string kind : {"cuda:", "cpu:"}) {
    if (name.starts_with(kind)) {
      if (const uint64_t number = parse_number<uint64_t>(name.substr(kind.size())).value_or(999);
          number < 999) {
        return kind + std::to_string(number);
      }
    }
  }
  throw unknown_name("there is no device", name,
                     {"auto", "all", "cpu", "cpu:N", "cpu:sm_86", "cuda:N"});
}

// From "GPU-6f1c02aa-..." or "MIG-6f1c02aa-...", as nvidia-smi prints it.
std::string bare_uuid(std::string_view name) {
  std::string digits;
  for (const char letter :
       name.substr(name.starts_with("GPU-") || name.starts_with("MIG-") ? 4 : 0)) {
    if (letter != '-') {
      digits += static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    }
  }
  return digits;
}

// "all" comes from a client that shares KILN_DEVICE with its server.
bool is_default(const DeviceChoice& choice) {
  return choice.id.empty() || choice.id == "auto" || choice.id == "all";
}

}  // namespace

std::vector<std::string> checked_devices(const std::vector<std::string>& names) {
  std::vector<std::string> ids;
  for (const std::string& name : names) {
    const std::string id = checked_device(name);
    if (names.size() > 1 && (id == "auto" || id == "all")) {
      throw bad_argument("--device", "the device '{}' cannot be listed with others", id);
    }
    if (std::ranges::count(ids, id) > 0) {
      throw bad_argument("--device", "the device '{}' is listed twice", id);
    }
    ids.push_back(id);
  }
  if (std::ranges::count(ids, "cpu") > 0 &&
      std::ranges::any_of(ids, [](const std::string& id) { return id.starts_with("cpu:"); })) {
    throw bad_argument(
        "--device", "several emulated devices each need a number or an architecture, as in cpu:0");
  }
  return ids;
}

bool answers_to(const DeviceFacts& device, const DeviceChoice& choice) {
  return is_default(choice) || choice.id == device.id ||
         choice.id == (device.emulated ? "cpu" : "cuda") ||
         (!device.uuid.empty() && bare_uuid(choice.id) == device.uuid);
}

size_t least_loaded(std::span<const DeviceLoad> devices, const DeviceChoice& choice, Work work) {
  const auto rank = [&](const DeviceLoad& device) {
    return std::tuple(!answers_to(*device.facts, choice), device.facts->emulated, device.state,
                      work == Work::kCall ? device.calls : device.workspaces,
                      work == Work::kCall ? device.workspaces : device.calls);
  };
  const auto best = std::ranges::min_element(devices, {}, rank);
  if (!answers_to(*best->facts, choice)) {
    std::vector<std::string> known;
    for (const DeviceLoad& device : devices) {
      known.push_back(device.facts->id);
    }
    throw Error(Code::kFailedPrecondition,
                fmt::format("this server has no device '{:.40}'; {}", choice.id,
                            name_advice(choice.id, known)),
                {.reason = Reason::kNoDevice, .subject = choice.id});
  }
  return best - devices.begin();
}

}  // namespace kiln
