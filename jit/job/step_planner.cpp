#include <algorithm>

#include "jit/builtin/buffers.h"
#include "jit/builtin/generate.h"
#include "jit/core/error.h"
#include "jit/job/expression.h"
#include "jit/job/geometry_limits.h"
#include "jit/job/link.h"
#include "jit/job/scope.h"
#include "jit/job/tensor_map.h"

namespace kiln {
namespace {

class StepPlanner {
 public:
  StepPlanner(const Job& job, const Call& call, const DeviceFacts& device, JobScope& scope,
              Plan& plan)
      : job_(job), call_(call), device_(device), scope_(scope), plan_(plan) {}

  void plan() {
    for (const JobStep& step : job_.steps) {
      step_ = fmt::format("step {}", plan_.steps.size() + 1);
      plan_.steps.push_back(std::visit([&](const auto& kind) { return Step(plan(kind)); }, step));
    }
    for (const auto& [name, declared] : job_.buffers) {
      if (!plan_.find_buffer(name) && declared.variable.empty()) {
        plan_.warnings.push_back(fmt::format("no step uses the buffer {}", name));
        if (declared.output || call_.inputs.contains(name)) {
          buffer(name);
        }
      }
    }
    for (const auto& [name, declared] : job_.buffers) {
      if (!declared.variable.empty()) {
        plan_variable(buffer(name), declared.variable);
      }
    }
    std::vector<std::string>& kernels = plan_.specialisations[kJobSource].kernels;
    std::ranges::sort(kernels);
    kernels.erase(std::ranges::unique(kernels).begin(), kernels.end());
  }

 private:
  std::string part(std::string_view name) const { return fmt::format("the {} of {}", name, step_); }

  uint32_t buffer(const std::string& name) {
    if (const auto known = plan_.find_buffer(name)) {
      return *known;
    }
    const auto& [shape, dtype, init, output, variable, misalignment, contents] =
        job_.buffers.at(name);
    const bool given = call_.inputs.contains(name);
    if (contents && !given) {
      const BufferRef made =
          plan_.add_buffer(name, BufferRole::kScratch, {dtype.value_or(DType::kUInt8)});
      TensorSpec& spec = plan_.buffers[made.buffer].spec;
      spec.shape = {static_cast<int64_t>(ceil_div(contents->bytes.size(), size_of(spec.dtype)))};
      Write write{made, raw_bytes(*contents, "the contents of " + name)};
      plan_.before.emplace_back(std::move(write));
      return made.buffer;
    }
    if (!given && !init && !output && shape.empty()) {
      throw bad_argument(
          name, "the job needs a tensor for {}, which has neither a shape nor an init", name);
    }
    const TensorSpec& spec = scope_.spec_of(name);
    const bool drawn = !given && init && init->distribution != Distribution::kZeros;
    using enum BufferRole;
    const BufferRole if_output = given || drawn ? kInPlace : kOutput;
    const BufferRole otherwise = given || drawn ? kInput : kScratch;
    const BufferRef made = plan_.add_buffer(name, output ? if_output : otherwise, spec);
    if (misalignment >= 16 || misalignment % size_of(spec.dtype) != 0) {
      throw bad_argument(name,
                         "the misalignment of {} is {}; expected whole elements, below 16 bytes",
                         name, misalignment);
    }
    if (given && misalignment > 0) {
      plan_.misalignments[made.buffer] = misalignment;
    }
    if (!given && init) {
      plan_generator(name, spec, *init);  // Refuses a bad range now, and not after compiling.
      if (drawn) {
        plan_.generators[name] = *init;
      } else {
        plan_.before.emplace_back(Fill{made, spec.bytes(), 0});
      }
    }
    return made.buffer;
  }

  void plan_variable(uint32_t index, const std::string& variable) {
    const PlanBuffer& holder = plan_.buffers[index];
    plan_.variable_buffers.insert(index);
    if (holder.is_input() || job_.buffers.at(holder.name).contents) {
      plan_.before.emplace_back(
          SetVariable{kJobSource, variable, BufferRef{index}, holder.spec.bytes()});
    }
    if (holder.is_output()) {
      plan_.after.emplace_back(GetVariable{kJobSource, variable, {index}, holder.spec.bytes()});
    }
  }

  // Nothing if `text` does not start with a buffer, or only asks for its shape.
  std::optional<BufferRef> find_place(std::string_view text, const std::string& where) {
    const std::string name(leading_identifier(trimmed(text)));
    const std::string_view rest = trimmed(trimmed(text).substr(name.size()));
    if (!job_.buffers.contains(name) || (!rest.empty() && rest[0] != '+' && rest[0] != '-')) {
      return std::nullopt;
    }
    const uint32_t index = buffer(name);
    const TensorSpec& spec = plan_.buffers[index].spec;
    const int64_t offset = rest.empty() ? 0 : scope_.evaluate(rest, "the offset in " + where);
    if (offset < 0 || static_cast<uint64_t>(offset) > spec.count()) {
      throw bad_argument(name, "{} is {} elements into {}, which has {}", where, offset, name,
                         spec.count());
    }
    return BufferRef{index, static_cast<uint64_t>(offset) * size_of(spec.dtype)};
  }

  BufferRef place(std::string_view text, const std::string& where) {
    if (const auto found = find_place(text, where)) {
      return *found;
    }
    throw unknown_name(where + ": the job has no buffer", text, keys_of(job_.buffers));
  }

  RawBytes raw_bytes(const JobBytes& given, const std::string& where) {
    RawBytes raw{given.bytes};
    for (const auto& [offset, text] : given.pointers) {
      raw.pointers[offset] = place(text, where);
    }
    return raw;
  }

  TensorMap tensor_map(const JobTensorMap& given, const std::string& where) {
    const auto evaluated = [&](const std::vector<std::string>& texts) {
      std::vector<int64_t> numbers(texts.size());
      std::ranges::transform(texts, numbers.begin(),
                             [&](const std::string& text) { return scope_.evaluate(text, where); });
      return numbers;
    };
    const BufferRef start = place(given.place, where);
    const int64_t swizzle = given.swizzle.empty() ? 0 : scope_.evaluate(given.swizzle, where);
    return checked_tensor_map(
        {start, evaluated(given.shape), evaluated(given.strides), evaluated(given.box)}, swizzle,
        plan_.buffers[start.buffer], device_);
  }

  Argument argument(const JobArgument& given, const std::string& where) {
    if (const auto* untyped = std::get_if<Untyped>(&given)) {
      return *untyped;
    }
    if (const auto* raw = std::get_if<JobBytes>(&given)) {
      return raw_bytes(*raw, where);
    }
    if (const auto* texture = std::get_if<JobTexture>(&given)) {
      const uint32_t texels = place(texture->buffer, where).buffer;
      plan_.textures.push_back({texels, checked_texture(plan_.buffers[texels], texture->format)});
      return TextureRef{static_cast<uint32_t>(plan_.textures.size() - 1)};
    }
    if (const auto* map = std::get_if<JobTensorMap>(&given)) {
      return tensor_map(*map, where);
    }
    const auto& text = std::get<std::string>(given);
    if (trimmed(text) == "nullptr") {
      return Untyped{};
    }
    const auto found = find_place(text, where);
    return found ? Argument(*found) : Untyped{scope_.evaluate(text, where)};
  }

  DType dtype_at(const BufferRef& at) const { return plan_.buffers[at.buffer].spec.dtype; }

  // `count` elements, or by default all, from `at`.
  uint64_t elements_from(const BufferRef& at, const std::string& count) {
    const auto& [name, role, spec, start] = plan_.buffers[at.buffer];
    const uint64_t left = spec.count() - at.offset / size_of(spec.dtype);
    if (count.empty()) {
      return left;
    }
    const int64_t wanted = scope_.evaluate(count, part("count"));
    if (wanted < 0 || static_cast<uint64_t>(wanted) > left) {
      throw bad_argument(name, "{} uses {} elements of {}, which has {} from there", step_, wanted,
                         name, left);
    }
    return wanted;
  }

  Extents extents(const std::vector<std::string>& given, const char* name, bool required) {
    if (given.size() > 3 || (required && given.empty())) {
      throw bad_argument(name, "{} has {} extents; expected 1 to 3", part(name), given.size());
    }
    Extents result{1, 1, 1};
    for (size_t axis = 0; axis < given.size(); ++axis) {
      result[axis] = scope_.evaluate(given[axis], part(name));
    }
    return result;
  }

  Launch plan(const JobLaunch& step) {
    step_ = fmt::format("{:.100} ({})", step.kernel, step_);
    const Extents grid = extents(step.grid, "grid", true);
    const Extents block = extents(step.block, "block", true);
    const Extents cluster = extents(step.cluster, "cluster", false);
    const int64_t shared =
        step.shared.empty() ? 0 : scope_.evaluate(step.shared, part("shared memory"));
    Launch launch{kJobSource, scope_.instantiate(step.kernel),
                  checked_geometry(step_, grid, block, cluster, shared, device_)};
    if (launch.kernel.find('<') != std::string::npos) {
      plan_.specialisations[kJobSource].kernels.push_back(launch.kernel);
    }
    for (const JobArgument& given : step.arguments) {
      launch.arguments.push_back(
          argument(given, fmt::format("argument {} of {}", launch.arguments.size() + 1, step_)));
    }
    return launch;
  }

  Step plan(const JobFill& step) {
    const BufferRef to = place(step.place, step_);
    const Argument value = argument(step.value, part("value"));
    const auto* untyped = std::get_if<Untyped>(&value);
    if (untyped == nullptr || !untyped->number) {
      throw bad_argument("value", "{} must be a number or an expression", part("value"));
    }
    const RawBytes element = typed_number(*untyped->number, dtype_at(to), part("fill"));
    return BufferKernels(plan_, device_).fill(to, elements_from(to, step.count), element);
  }

  Copy plan(const JobCopy& step) {
    const BufferRef from = place(step.from, step_);
    const BufferRef to = place(step.to, part("target"));
    if (dtype_at(from) != dtype_at(to)) {
      throw bad_argument(plan_.buffers[to.buffer].name,
                         "{} copies {} to {}; a copy does not convert", step_,
                         name_of(dtype_at(from)), name_of(dtype_at(to)));
    }
    const uint64_t count = elements_from(to, std::to_string(elements_from(from, step.count)));
    const uint64_t bytes = count * size_of(dtype_at(to));
    if (to.buffer == from.buffer && to.offset < from.offset + bytes &&
        from.offset < to.offset + bytes) {
      throw bad_argument(plan_.buffers[to.buffer].name, "the two ends of the copy in {} overlap",
                         step_);
    }
    return {to, from, bytes};
  }

  SetVariable plan(const JobSet& step) {
    SetVariable set{kJobSource, std::string(trimmed(step.variable)),
                    argument(step.value, part("value"))};
    if (const auto* from = std::get_if<BufferRef>(&set.value)) {
      set.bytes = elements_from(*from, step.count) * size_of(dtype_at(*from));
    } else if (!step.count.empty()) {
      throw bad_argument("count", "{} has a count, but its value is not a buffer", step_);
    }
    return set;
  }

  const Job& job_;
  const Call& call_;
  const DeviceFacts& device_;
  JobScope& scope_;
  Plan& plan_;
  std::string step_;  // for messages
};

}  // namespace

void plan_steps(const Job& job, const Call& call, const DeviceFacts& device, JobScope& scope,
                Plan& plan) {
  StepPlanner(job, call, device, scope, plan).plan();
}

}  // namespace kiln
