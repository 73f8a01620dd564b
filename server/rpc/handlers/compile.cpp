// Compile.

#include "jit/compile/specialise.h"
#include "jit/job/geometry_limits.h"
#include "jit/source/host_code.h"
#include "jit/source/parser/nesting.h"
#include "server/engine/stages/stages.h"
#include "server/rpc/handlers/handlers.h"
#include "server/rpc/wire/plans.h"
#include "server/rpc/wire/requests.h"
#include "server/rpc/wire/responses.h"

namespace kiln {
namespace {

// The configuration is the one that the call would run with, so a winner is that of the device
// that it would run on, whatever the target. One that the caller gives need suit only the target.
std::pair<Plan, DeviceFacts> plan_for_target(const Invocation& call,
                                             v1::CompileResponse& response) {
  const DeviceFacts& own = call.request.placement->facts();
  const DeviceFacts target = response.arch() == own.arch() ? own : imagined_gpu(response.arch());
  const Report report = plan(call, call.request.may_use_winner ? own : target).report;
  write_message(report, response);
  write_texts(report.config_texts, response);
  return {call.request.plan_with(report.config, target), target};
}

// A job's kernels are chosen and checked when it is linked.
void check_launches(const Plan& plan, size_t index, const Image& image, const DeviceFacts& target) {
  for (const Step& step : plan.steps) {
    const auto* launch = std::get_if<Launch>(&step);
    if (launch != nullptr && launch->specialisation == index &&
        !plan.specialisations[index].from_user) {
      check_resources(image.kernel(launch->kernel), launch->geometry, target);
    }
  }
}

Specialisation source_of(Engine& engine, const v1::CompileRequest& message) {
  if (!message.has_source()) {
    throw bad_argument("source", "there is nothing to compile; give a source or a call");
  }
  // Source for this very device is about to be run.
  if (Supervisor& own = engine.devices.first(); message.arch() == own.facts().arch()) {
    own.job_workers().expect_many();
  }
  Specialisation source = read_source(message.source(), engine);
  check_defines(message.source(), source, "");
  return source;
}

void write_host_code(const Specialisation& source, v1::CompileResponse& response) {
  const CompileJob job = specialise(source, response.arch());
  const Outline outline(job.name, job.source, job.headers);
  check_nesting(outline);
  std::vector<std::string> texts = host_code(outline);
  response.mutable_host_code()->insert(job.headers.begin(), job.headers.end());
  for (size_t i = 0; i < texts.size(); ++i) {
    (*response.mutable_host_code())[std::string(outline.spelling.files[i].name)] =
        std::move(texts[i]);
  }
  response.set_ok(true);
}

void write_image(const Fetched& fetched, const v1::CompileRequest& wanted,
                 v1::CompiledImage& message) {
  const Image& image = *fetched.image;
  write_message(image, message);
  message.set_cache(static_cast<v1::CacheSource>(fetched.source));
  message.set_compile_ms(fetched.compile_ms);
  message.set_source(wanted.want_source() ? image.source : "");
  message.set_ptx(!wanted.want_ptx() ? "" : image.ptx.empty() ? image.code : image.ptx);
  message.set_cubin(wanted.want_cubin() ? image.code : "");
}

}  // namespace

void handle(Engine& engine, const RequestContext& context, const v1::CompileRequest& message,
            v1::CompileResponse& response) {
  const std::optional<Request> call =
      message.has_call() ? std::optional(resolve(message.call(), engine, context)) : std::nullopt;
  const DeviceFacts& own = call && !call->placement->facts().emulated
                               ? call->placement->facts()
                               : engine.devices.first().facts();
  const std::string default_arch = own.emulated ? "sm_90" : own.arch();
  const std::string arch = message.arch().empty() ? default_arch : message.arch();
  check_arch_name(arch);
  if (message.want_cubin() && !arch.starts_with("sm_")) {
    throw bad_argument("arch", "{} gives PTX alone; for a cubin, ask for an sm_ arch", arch);
  }
  response.set_arch(arch);
  if (message.host_code()) {
    return write_host_code(source_of(engine, message), response);
  }
  const auto [planned, target] =
      call ? plan_for_target({engine, context, *call}, response)
           : std::pair(Plan{.specialisations = {source_of(engine, message)}}, DeviceFacts());
  try {
    for (size_t index = 0; index < planned.specialisations.size(); ++index) {
      const Specialisation& specialisation = planned.specialisations[index];
      const Fetched fetched = engine.jit.fetch(specialisation, arch, context.cancellation);
      check_launches(planned, index, *fetched.image, target);
      v1::CompiledImage& image = *response.add_images();
      image.set_name(specialisation.source->name());
      write_image(fetched, message, image);
      write_compile_log(fetched.image->log, *image.mutable_log(), response);
      context.log.info("{} for {}: compile {:.1f} ms", image.name(), arch, fetched.compile_ms);
      if (fetched.disk_trouble) {
        context.log.warn("{}", *fetched.disk_trouble);
      }
    }
    response.set_ok(true);
  } catch (const Error& failure) {
    if (failure.detail().reason != Reason::kCompileFailed) {
      throw;
    }
    response.clear_diagnostics();
    write_compile_log(failure.what(), *response.mutable_error_log(), response);
    context.log.info("{} does not compile", failure.detail().subject);
  }
}

}  // namespace kiln
