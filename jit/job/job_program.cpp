#include "jit/job/job_program.h"

#include <algorithm>

#include "jit/core/error.h"
#include "jit/job/expression.h"
#include "jit/job/scope.h"

namespace kiln {
namespace {

bool has_word(std::string_view text, std::string_view word) {
  const auto joins = [&](size_t at) {
    return at < text.size() && is_identifier(std::string{'_', text[at]});
  };
  for (size_t at = text.find(word); at != std::string_view::npos; at = text.find(word, at + 1)) {
    if (!joins(at - 1) && !joins(at + word.size())) {
      return true;
    }
  }
  return false;
}

// With token pasting, any name may be used without being spelt out.
bool source_may_use(const Specialisation& source, std::string_view name) {
  const auto uses = [&](std::string_view text) {
    return has_word(text, name) || text.find("##") != std::string_view::npos;
  };
  const auto entry_uses = [&](const auto& entry) { return uses(entry.second); };
  return uses(source.source->text()) || std::ranges::any_of(source.source->headers(), entry_uses) ||
         std::ranges::any_of(source.constants, entry_uses);
}

}  // namespace

std::string expressions_of(const Job& job) {
  std::string all;
  const auto add = [&](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) {
      all += text + " ";
    }
  };
  const auto add_argument = [&](const JobArgument& argument) {
    if (const auto* text = std::get_if<std::string>(&argument)) {
      add({*text});
    } else if (const auto* map = std::get_if<JobTensorMap>(&argument)) {
      for (const auto& texts : {map->box, map->shape, map->strides, {map->place, map->swizzle}}) {
        add(texts);
      }
    }
  };
  for (const auto& [name, expression] : job.sizes) {
    add({expression});
  }
  for (const auto& [name, buffer] : job.buffers) {
    add(buffer.shape);
  }
  for (const JobStep& step : job.steps) {
    std::visit(
        [&]<class Kind>(const Kind& kind) {
          if constexpr (std::is_same_v<Kind, JobLaunch>) {
            for (const auto& texts :
                 {kind.grid, kind.block, kind.cluster, {kind.kernel, kind.shared}}) {
              add(texts);
            }
            std::ranges::for_each(kind.arguments, add_argument);
          } else if constexpr (std::is_same_v<Kind, JobCopy>) {
            add({kind.from, kind.to, kind.count});
          } else {
            if constexpr (std::is_same_v<Kind, JobFill>) {
              add({kind.place});
            }
            add({kind.count});
            add_argument(kind.value);
          }
        },
        step);
  }
  return all;
}

JobProgram::JobProgram(Job job)
    : job_(std::move(job)),
      sizes_(size_names(job_)),
      signature_{.name = job_.source.source->name(), .tunables = job_.tunables} {
  const auto is_variable = [](const auto& entry) { return !entry.second.variable.empty(); };
  if (job_.steps.empty() && std::ranges::none_of(job_.buffers, is_variable)) {
    throw bad_argument("step", "the job has no steps; add one that launches a kernel");
  }
  for (const auto& [name, buffer] : job_.buffers) {
    signature_.inputs.push_back(
        {.name = name, .optional = true, .default_dtype = buffer.dtype.value_or(DType::kFloat32)});
    if (buffer.output) {
      signature_.outputs.push_back({.name = name});
    }
  }
  for (const std::string& name : sizes_) {
    signature_.attributes.push_back({.name = name, .type = AttributeType::kInt});
  }
  const std::string expressions = job_.tunables.empty() ? "" : expressions_of(job_);
  for (const auto& [name, values, texts] : job_.tunables) {
    if (values.empty()) {
      throw bad_argument(name, "the tuning parameter {} has no values", name);
    }
    if (source_may_use(job_.source, name)) {
      compiled_parameters_.insert(name);
    } else if (!has_word(expressions, name)) {
      warnings_.push_back(fmt::format(
          "the tuning parameter {} has no effect: neither the source nor a step names it", name));
    }
  }
}

Plan JobProgram::plan(const Call& call, const DeviceFacts& device) const {
  JobScope scope(job_, sizes_, call, device);
  for (const std::string& restriction : job_.restrictions) {
    if (scope.evaluate(restriction, "a restriction") == 0) {
      std::string values;
      for (const Tunable& tunable : job_.tunables) {
        const std::string value = tunable.text_of(call.config.at(tunable.name));
        values += has_word(restriction, tunable.name) ? ", " + tunable.name + "=" + value : "";
      }
      throw bad_argument("restrict", "the restriction \"{}\" does not hold{}", restriction,
                         values.empty() ? "" : " for" + values.substr(1));
    }
  }
  Plan plan{.specialisations = {job_.source}, .warnings = warnings_};
  for (const Tunable& tunable : job_.tunables) {
    if (compiled_parameters_.contains(tunable.name)) {
      plan.specialisations[kJobSource].constants[tunable.name] =
          tunable.text_of(call.config.at(tunable.name));
    }
  }
  plan_steps(job_, call, device, scope, plan);
  return plan;
}

}  // namespace kiln
