#include <fmt/ranges.h>

#include "jit/compile/user_options.h"
#include "jit/job/job_program.h"
#include "jit/job/scope.h"
#include "jit/source/unused_defines.h"
#include "server/limits/limits.h"
#include "server/rpc/wire/requests.h"

namespace kiln {
namespace {

constexpr size_t kMostSteps = 4096;
constexpr size_t kMostNames = 1024;

template <class Repeated>
auto listed(const Repeated& repeated) {
  return std::vector(repeated.begin(), repeated.end());
}

std::optional<Generator> read_init(const std::string& name, const v1::JobBuffer& message) {
  if (message.init().empty()) {
    if (message.has_low() || message.has_high() || message.has_seed()) {
      throw bad_argument(name, "{} has a range or a seed, but no init to draw it with", name);
    }
    return std::nullopt;
  }
  // In the order of Distribution.
  const std::vector<std::string> kinds{"zeros", "ones", "rand", "randn", "randint"};
  const auto kind = std::ranges::find(kinds, message.init());
  if (kind == kinds.end()) {
    throw unknown_name(fmt::format("for {}, there is no init", name), message.init(), kinds);
  }
  return Generator{static_cast<Distribution>(kind - kinds.begin() + 1),
                   message.has_seed() ? message.seed() : Digest::of(name).prefix(),
                   message.has_low() ? std::optional(message.low()) : std::nullopt,
                   message.has_high() ? std::optional(message.high()) : std::nullopt};
}

std::string read_place(const v1::JobPointer& pointer) {
  return pointer.offset().empty() ? pointer.name()
                                  : fmt::format("{} + ({})", pointer.name(), pointer.offset());
}

JobBytes read_bytes(const v1::JobArgument& given) {
  JobBytes read{given.raw()};
  for (const auto& [offset, pointer] : given.pointers()) {
    if (uint64_t{offset} + sizeof(uint64_t) > read.bytes.size()) {
      throw bad_argument("pointers", "a pointer at offset {} does not fit in {} bytes", offset,
                         read.bytes.size());
    }
    read.pointers[offset] = read_place(pointer);
  }
  return read;
}

JobTexture read_texture(const v1::JobTexture& message) {
  if (!v1::JobTexture::Address_IsValid(message.address())) {
    throw bad_argument("address",
                       "the texture {} has an address mode that this server does not know",
                       message.buffer());
  }
  return {message.buffer(),
          {.channels = std::max(message.channels(), 1U),
           .linear = message.linear(),
           .normalized = message.normalized(),
           .address = static_cast<TextureAddress>(message.address())}};
}

Tunable read_tunable(const std::string& name, const v1::JobParameter& message) {
  Tunable tunable{name, listed(message.values()), listed(message.texts())};
  if (!tunable.values.empty() && !tunable.texts.empty()) {
    throw bad_argument(name, "the tuning parameter {} has both integers and texts", name);
  }
  std::ranges::transform(tunable.texts, std::back_inserter(tunable.values), text_value);
  return tunable;
}

JobBuffer read_buffer(const std::string& name, const v1::JobBuffer& message) {
  JobBuffer buffer{.shape = listed(message.shape()),
                   .init = read_init(name, message),
                   .output = message.output(),
                   .variable = message.variable(),
                   .misalignment = message.misalignment()};
  if (message.has_contents()) {
    buffer.contents = read_bytes(message.contents());
  }
  if (is_dtype(message.dtype())) {
    buffer.dtype = static_cast<DType>(message.dtype());
  } else if (message.dtype() != v1::DTYPE_UNSPECIFIED) {
    throw bad_argument(name, "{} has dtype number {}, which this server does not know", name,
                       static_cast<int>(message.dtype()));
  }
  return buffer;
}

class StepReader {
 public:
  StepReader(const v1::JobStep& message, size_t number, const Job& job)
      : message_(message), number_(number), job_(job) {}

  JobStep read() const {
    const v1::JobStep& step = message_;
    if (step.action_case() == v1::JobStep::ACTION_NOT_SET) {
      throw bad_argument("step", "step {} does nothing; give it launch, fill, copy or set",
                         number_);
    }
    only_if(step.has_launch(), "grid", !step.grid().empty());
    only_if(step.has_launch(), "block", !step.block().empty());
    only_if(step.has_launch(), "cluster", !step.cluster().empty());
    only_if(step.has_launch(), "shared", !step.shared().empty());
    only_if(step.has_launch(), "args", !step.args().empty());
    only_if(step.has_fill() || step.has_set(), "value", step.has_value());
    only_if(step.has_copy(), "to", !step.to().empty());
    only_if(!step.has_launch(), "count", !step.count().empty());
    if (step.has_fill()) {
      return JobFill{step.fill(), argument(step.value(), "value"), step.count()};
    }
    if (step.has_set()) {
      return JobSet{step.set(), argument(step.value(), "value"), step.count()};
    }
    if (step.has_copy()) {
      if (step.to().empty()) {
        throw bad_argument("to", "step {} is a copy, and needs `to`", number_);
      }
      return JobCopy{step.copy(), step.to(), step.count()};
    }
    JobLaunch launch{step.launch(), listed(step.grid()), listed(step.block()),
                     listed(step.cluster()), step.shared()};
    for (const v1::JobArgument& given : step.args()) {
      launch.arguments.push_back(
          argument(given, fmt::format("argument {}", launch.arguments.size() + 1)));
    }
    return launch;
  }

 private:
  void only_if(bool allowed, const char* field, bool given) const {
    if (given && !allowed) {
      throw bad_argument(field, "step {} has `{}`, which its kind of step does not take", number_,
                         field);
    }
  }

  JobArgument argument(const v1::JobArgument& given, const std::string& what) const {
    switch (given.kind_case()) {
      case v1::JobArgument::kBuffer:
        return place(given.buffer());
      case v1::JobArgument::kNull:
        return Untyped{};
      case v1::JobArgument::kNumber:
        return Untyped{given.number()};
      case v1::JobArgument::kInteger:
        return Untyped{given.integer()};
      case v1::JobArgument::kUnsignedInteger:
        return Untyped{given.unsigned_integer()};
      case v1::JobArgument::kExpression:
        return given.expression();
      case v1::JobArgument::kRaw:
        return read_bytes(given);
      case v1::JobArgument::kTexture:
        return read_texture(given.texture());
      case v1::JobArgument::kTensorMap: {
        const v1::JobTensorMap& map = given.tensor_map();
        return JobTensorMap{place(map.start()), listed(map.box()), map.swizzle(),
                            listed(map.shape()), listed(map.strides())};
      }
      case v1::JobArgument::KIND_NOT_SET:
        break;
    }
    throw bad_argument(what, "step {} has no {}", number_, what);
  }

  std::string place(const v1::JobPointer& pointer) const {
    if (!job_.buffers.contains(pointer.name())) {
      throw unknown_name(fmt::format("step {}: the job has no buffer", number_), pointer.name(),
                         keys_of(job_.buffers));
    }
    return read_place(pointer);
  }

  const v1::JobStep& message_;
  size_t number_;
  const Job& job_;
};

}  // namespace

Specialisation read_source(const v1::Source& message, const Engine& engine) {
  if (!engine.compilers.confined() && !engine.config.allow_unconfined_source) {
    throw error(Code::kFailedPrecondition,
                "the server's Linux has no Landlock, so source could read its files; its operator "
                "can accept that with --allow-unconfined-source");
  }
  const std::string name = message.name().empty() ? "kernel.cu" : message.name();
  if (const uint64_t most = engine.config.max_source_bytes; message.ByteSizeLong() > most) {
    throw over_limit("max-source",
                     fmt::format("{} and its headers take {} bytes", name, message.ByteSizeLong()),
                     std::to_string(most));
  }
  return {.source = std::make_shared<Source>(
              name, message.text(), Headers(message.headers().begin(), message.headers().end())),
          .constants = {message.defines().begin(), message.defines().end()},
          .kernels = listed(message.kernels()),
          .options = filter_user_options(listed(message.options())),
          .from_user = true};
}

void check_defines(const v1::Source& message, const Specialisation& source, std::string_view uses) {
  check_defines_are_used(source, fmt::format("{} {}", uses, fmt::join(message.tuned(), " ")),
                         message.more_launches() ? Launches::kMoreToCome : Launches::kAllKnown);
}

Job read_job(const v1::Job& message, const Engine& engine) {
  Job job{.source = read_source(message.source(), engine),
          .sizes = {message.sizes().begin(), message.sizes().end()},
          .restrictions = listed(message.restrict()),
          .unchecked = message.unchecked()};
  const size_t names = message.sizes().size() + message.tune().size() + message.buffers().size();
  const uint64_t bytes = message.ByteSizeLong() - message.source().ByteSizeLong();
  if (std::cmp_greater(message.step().size(), kMostSteps) || names > kMostNames ||
      bytes > engine.config.max_source_bytes) {
    throw too_large("job",
                    "beside its source the job has {} steps and {} names, in {} bytes; the limits "
                    "are {}, {} and {}",
                    message.step().size(), names, bytes, kMostSteps, kMostNames,
                    engine.config.max_source_bytes);
  }
  for (const auto& [name, parameter] : message.tune()) {
    job.tunables.push_back(read_tunable(name, parameter));
  }
  std::ranges::sort(job.tunables, {}, &Tunable::name);
  for (const auto& [name, buffer] : message.buffers()) {
    job.buffers[name] = read_buffer(name, buffer);
  }
  for (const v1::JobStep& step : message.step()) {
    job.steps.push_back(StepReader(step, job.steps.size() + 1, job).read());
  }
  if (!job.source.constants.empty()) {
    check_defines(message.source(), job.source,
                  fmt::format("{}{}", expressions_of(job), fmt::join(job.restrictions, " ")));
  }
  return job;
}

}  // namespace kiln
