// Export.

#include <nlohmann/json.hpp>

#include "base/export_format.h"
#include "jit/compile/specialise.h"
#include "server/engine/stages/stages.h"
#include "server/rpc/handlers/handlers.h"
#include "server/rpc/wire/plans.h"
#include "server/rpc/wire/requests.h"
#include "server/rpc/wire/responses.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

constexpr int kMostTargets = 16;

// An #include may name any path, and the file must stay in its folder.
std::string file_name_of(const std::string& name) {
  fs::path inside;
  for (const fs::path& part : fs::path(name).lexically_normal().relative_path()) {
    inside /= part == ".." || part == "." || part.empty() ? "__" : part;
  }
  return inside;
}

// Those of the signature that the plan has.
std::vector<std::string> names_in(const Plan& plan, const std::vector<TensorPort>& ports,
                                  bool (PlanBuffer::*is)() const) {
  std::vector<std::string> names;
  for (const TensorPort& port : ports) {
    if (std::ranges::any_of(plan.buffers, [&](const PlanBuffer& buffer) {
          return buffer.name == port.name && (buffer.*is)();
        })) {
      names.push_back(port.name);
    }
  }
  return names;
}

class Exporter {
 public:
  Exporter(const Invocation& call, v1::ExportResponse& response)
      : call_(call), own_(call.request.placement->facts()), response_(response) {
    manifest_ = {{"format", kExportedCallFormat},
                 {"version", kExportedCallVersion},
                 {"program", call.request.program->signature().name},
                 {"job", call.request.job != nullptr}};
    // No GPU uses the emulator's winners.
    if (!own_.emulated && call.request.may_use_winner) {
      winner_ = plan(call, own_).report.winner;
    }
  }

  std::string default_arch() const { return own_.emulated ? "sm_90" : own_.arch(); }

  void add(const std::string& arch) {
    check_arch_name(arch);
    const DeviceFacts card = !own_.emulated && arch == own_.arch() ? own_ : imagined_gpu(arch);
    if (arch != card.arch()) {
      throw bad_argument("arch", "an export is for a kind of card; for {}, give {}", arch,
                         card.arch());
    }
    if (manifest_["targets"].contains(arch)) {
      return;
    }
    v1::ExportedTarget& target = *response_.add_targets();
    const Linked linked = linked_for(card, target);
    if (linked.plan.random) {
      throw bad_argument(
          "seed", "{} would draw at random once, for every launch; pass the draw, or give a seed",
          call_.request.program->signature().name);
    }
    const ConfigTexts texts =
        texts_of(call_.request.program->signature().tunables, linked.report.config);
    target.set_arch(arch);
    write_message(linked.report.config, *target.mutable_config());
    write_texts(texts, target);
    Json& entry = manifest_["targets"][arch] = {{"config", linked.report.config},
                                                {"tuned_on", target.tuned_on()},
                                                {"sm_count", card.sm_count}};
    for (const auto& [name, text] : texts) {
      entry["config"][name] = text;
    }
    add_files(linked, arch, entry);
  }

  void finish() {
    (*response_.mutable_files())[kExportedCallManifest] =
        manifest_.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
  }

 private:
  Linked linked_with(const Config& config, const DeviceFacts& card) const {
    Report report{.device = card, .config = config};
    report.config.insert(call_.request.call.config.begin(), call_.request.call.config.end());
    return link(call_, compile(call_, {call_.request.plan_with(config, card), report}));
  }

  Linked linked_for(const DeviceFacts& card, v1::ExportedTarget& target) {
    try {
      if (winner_) {
        Linked tuned = linked_with(winner_->config, card);
        target.set_tuned_on(winner_->traits.device);
        return tuned;
      }
    } catch (const Error& failure) {
      if (failure.code() != Code::kInvalidArgument &&
          failure.detail().reason != Reason::kTooLarge) {
        throw;
      }
      response_.add_warnings(
          valid_utf8(fmt::format("{} gets the defaults, as the winner does not suit it: {:.300}",
                                 card.arch(), failure.what())));
    }
    return linked_with(call_.request.call.config, card);
  }

  void add_files(const Linked& linked, const std::string& arch, Json& entry) {
    const Signature& signature = call_.request.program->signature();
    manifest_["inputs"] = names_in(linked.plan, signature.inputs, &PlanBuffer::is_input);
    manifest_["outputs"] = names_in(linked.plan, signature.outputs, &PlanBuffer::is_output);
    const auto checked = [&](const std::string& path, const std::string& bytes) {
      (*response_.mutable_files())[path] = bytes;
      return Json{{"file", path}, {"sha256", Digest::of(bytes).hex()}};
    };
    // A plan names a specialisation for each of its launches.
    std::map<std::string, Json> written;
    entry["cubins"] = Json::array();
    for (size_t i = 0; i < linked.plan.specialisations.size(); ++i) {
      const auto [known, is_new] = written.try_emplace(linked.images[i]->key.hex());
      if (is_new) {
        const CompileJob source = specialise(linked.plan.specialisations[i], arch);
        const std::string folder = fmt::format("{}/{}", arch, written.size());
        known->second = checked(folder + ".cubin", linked.images[i]->code);
        Headers texts = source.headers;
        texts[source.name] = source.source;
        for (const auto& [name, text] : texts) {
          (*response_.mutable_files())[folder + "/" + file_name_of(name)] = text;
        }
      }
      entry["cubins"].push_back(known->second);
    }
    v1::LinkedPlan plan;
    write_plan(linked.plan, linked.images, false, plan);
    entry["plan"] = checked(arch + "/plan.pb", plan.SerializeAsString());
  }

  const Invocation& call_;
  const DeviceFacts& own_;
  v1::ExportResponse& response_;
  std::optional<Winner> winner_;
  Json manifest_;
};

}  // namespace

void handle(Engine& engine, const RequestContext& context, const v1::ExportRequest& message,
            v1::ExportResponse& response) {
  if (message.call().has_expect()) {
    throw bad_argument("expect", "a call that its caller launches gets no verdict; use Run");
  }
  if (message.archs_size() > kMostTargets) {
    throw too_large("arch", "{} targets are asked for; the most is {}", message.archs_size(),
                    kMostTargets);
  }
  Request request = resolve(message.call(), engine, context);
  request.call.alignment = Call().alignment;
  const Invocation call{engine, context, request};
  Exporter exporter(call, response);
  for (const std::string& arch : message.archs()) {
    exporter.add(arch);
  }
  if (message.archs().empty()) {
    exporter.add(exporter.default_arch());
  }
  exporter.finish();
}

}  // namespace kiln
