#include "jit/tune/winner.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <cmath>

namespace kiln {
namespace {

// A tensor's elements may be up to 16 times as many or as few. Beyond that, the default is the
// safer bet.
constexpr double kFurthestDoublings = 4;

template <class T>
constexpr bool kIsList =
    std::is_same_v<T, std::vector<int64_t>> || std::is_same_v<T, std::vector<double>>;

std::string text_of(const AttributeValue& attribute) {
  return std::visit(
      []<class T>(const T& value) {
        if constexpr (kIsList<T>) {
          return fmt::format("{}", fmt::join(value, ","));
        } else {
          return fmt::format("{}", value);
        }
      },
      attribute);
}

double doublings(int64_t extent) {
  return std::log2(std::max(std::abs(static_cast<double>(extent)), 0.5));
}

std::optional<double> distance_of(const std::map<std::string, Shape>& tuned,
                                  const std::map<std::string, Shape>& call) {
  double total = 0;
  for (const auto& [name, extents] : tuned) {
    const auto other = call.find(name);
    if (other == call.end() || other->second.size() != extents.size()) {
      return std::nullopt;
    }
    double overall = 0;
    for (size_t axis = 0; axis < extents.size(); ++axis) {
      const double change = doublings(other->second[axis]) - doublings(extents[axis]);
      overall += change;
      total += std::abs(change);
    }
    if (std::abs(overall) > kFurthestDoublings + 1e-9) {
      return std::nullopt;
    }
  }
  return total;
}

}  // namespace

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CallTraits, program, device, emulated, job, kinds, sizes)

CallTraits traits_of(const Signature& signature, const Source* source, const Call& call,
                     const DeviceFacts& device) {
  CallTraits traits{signature.name, device.name, device.emulated, source != nullptr};
  if (source != nullptr) {
    traits.kinds["source"] = source->digest().hex();
    return traits;
  }
  for (const auto& [name, spec] : call.inputs) {
    traits.kinds["inputs"] += fmt::format("{}:{} ", name, name_of(spec.dtype));
    traits.sizes[name] = spec.shape;
  }
  for (const TensorPort& output : signature.outputs) {
    if (output.optional) {
      traits.kinds["output " + output.name] =
          call.extra_outputs.contains(output.name) ? "true" : "false";
    }
  }
  for (const auto& [name, value] : call.attributes) {
    if (const auto* integer = std::get_if<int64_t>(&value)) {
      traits.sizes[name] = {*integer};
    } else if (const auto* integers = std::get_if<std::vector<int64_t>>(&value)) {
      traits.sizes[name] = *integers;
    } else if (std::holds_alternative<bool>(value) || std::holds_alternative<std::string>(value)) {
      traits.kinds[name] = text_of(value);
    }
  }
  return traits;
}

// What the winner does not mention is passed over, so that it outlasts an op's gaining an
// attribute.
std::optional<double> distance(const CallTraits& tuned, const CallTraits& call) {
  if (std::tie(tuned.program, tuned.device, tuned.emulated, tuned.job) !=
      std::tie(call.program, call.device, call.emulated, call.job)) {
    return std::nullopt;
  }
  for (const auto& [name, kind] : tuned.kinds) {
    if (const auto other = call.kinds.find(name);
        other == call.kinds.end() || other->second != kind) {
      return std::nullopt;
    }
  }
  return distance_of(tuned.sizes, call.sizes);
}

Kinship kinship_of(const Job& job, const Plan& plan) {
  Hasher family;
  for (const auto& [name, value] : job.source.constants) {
    family.add(name).add(value);
  }
  for (const std::string& option : job.source.options) {
    family.add(option);
  }
  for (const JobStep& step : job.steps) {
    const auto* launch = std::get_if<JobLaunch>(&step);
    family.add(launch != nullptr ? launch->kernel : "");
  }
  Kinship kinship;
  for (uint32_t i = 0; i < plan.buffers.size(); ++i) {
    const auto& [name, role, spec, start] = plan.buffers[i];
    if (role != BufferRole::kScratch && !plan.variable_buffers.contains(i)) {
      family.add(name).add(name_of(spec.dtype));
      kinship.shapes[name] = spec.shape;
    }
  }
  kinship.family = family.finish().hex();
  return kinship;
}

std::optional<double> distance(const Kinship& tuned, const Kinship& call) {
  return tuned.family == call.family ? distance_of(tuned.shapes, call.shapes) : std::nullopt;
}

std::string Winner::id() const {
  const std::string text =
      nlohmann::json(traits).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  const std::string owner = traits.owner.empty() ? "" : " of " + traits.owner;
  return Digest::of(text + plan + owner).hex().substr(0, 16);
}

std::string describe_call(const Plan& plan, const Call& call) {
  std::vector<std::string> words;
  for (const PlanBuffer& buffer : plan.buffers) {
    if (buffer.role != BufferRole::kScratch) {
      words.push_back(fmt::format("{}={}[{}]", buffer.name, name_of(buffer.spec.dtype),
                                  fmt::join(buffer.spec.shape, ",")));
    }
  }
  for (const auto& [name, value] : call.attributes) {
    words.push_back(name + "=" + text_of(value));
  }
  return fmt::format("{}", fmt::join(words, " "));
}

void to_json(nlohmann::json& record, const Winner& winner) {
  record = winner.traits;
  record.update({{"plan", winner.plan},
                 {"call", winner.call},
                 {"config", winner.config},
                 {"time_us", winner.time_us},
                 {"default_us", winner.default_us},
                 {"created", winner.created}});
  for (const auto& [name, text] : winner.texts) {
    record["config"][name] = text;
  }
  if (!winner.traits.owner.empty()) {
    record["owner"] = winner.traits.owner;
  }
  if (const auto& [family, shapes, rtol, atol] = winner.kinship; !family.empty()) {
    record.update({{"family", family}, {"shapes", shapes}});
    for (const auto& [name, tolerance] : {std::pair("rtol", rtol), std::pair("atol", atol)}) {
      if (tolerance) {
        record[name] = *tolerance;
      }
    }
  }
}

void from_json(const nlohmann::json& record, Winner& winner) {
  winner = {record.get<CallTraits>(), record.at("plan"),       record.at("call"),   Config(),
            record.at("time_us"),     record.at("default_us"), record.at("created")};
  winner.traits.owner = record.value("owner", "");
  const auto tolerance = [&](const char* name) {
    return record.contains(name) ? std::optional(record[name].get<double>()) : std::nullopt;
  };
  winner.kinship = {record.value("family", ""), record.value("shapes", winner.kinship.shapes),
                    tolerance("rtol"), tolerance("atol")};
  for (const auto& [name, value] : record.at("config").get_ref<const nlohmann::json::object_t&>()) {
    winner.config[name] = value.is_string()
                              ? text_value(winner.texts[name] = value.get<std::string>())
                              : value.get<int64_t>();
  }
}

}  // namespace kiln
