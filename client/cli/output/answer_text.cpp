// Shows each answer to a person.
#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "client/cli/output/answer.h"
#include "client/cli/output/table.h"
#include "client/cli/output/tensor_summary.h"
#include "client/cli/output/text_parts.h"
#include "client/cli/quantity.h"

namespace kiln::cli {
namespace {

using namespace client;

constexpr int kDoubleDigits = 15;

std::string with_newline(const std::string& text) {
  return text.empty() || text.ends_with('\n') ? text : text + "\n";
}

std::string origin_text(CacheSource cache, double compile_ms) {
  return cache == CacheSource::kCompiled ? "compiled in " + duration_text(Seconds(compile_ms / 1e3))
                                         : fmt::format("{} cache hit", cache_source_name(cache));
}

std::string values_text(const AttributeDescription& attribute) {
  switch (attribute.type) {
    case AttributeType::kBool:
      return "true|false";
    case AttributeType::kChoice:
      return fmt::format("{}", fmt::join(attribute.choices, "|"));
    default:
      return std::string(attribute_type_name(attribute.type));
  }
}

std::string signature(const OpDescription& op) {
  std::vector<std::string> names;
  names.reserve(op.inputs.size() + op.attributes.size());
  for (const TensorDescription& input : op.inputs) {
    names.push_back(input.optional ? "[" + input.name + "]" : input.name);
  }
  for (const AttributeDescription& attribute : op.attributes) {
    names.push_back(attribute.required ? attribute.name
                                       : attribute.name + "=" +
                                             value_text(attribute.default_value, kDoubleDigits));
  }
  return fmt::format("{}({})", op.name, fmt::join(names, ", "));
}

Table tensor_table(const std::vector<TensorDescription>& tensors, const char* optional_note) {
  Table table("  ");
  for (const TensorDescription& tensor : tensors) {
    table.add({tensor.name, tensor.description + (tensor.optional ? optional_note : "")});
  }
  return table;
}

std::string output_text(const std::string& name, const Tensor& tensor, const std::string& file) {
  std::string text = fmt::format("{}  {} {}", name, dtype_name(tensor.dtype()),
                                 tensor.shape().empty() ? "scalar" : shape_text(tensor.shape()));
  text += file.empty() ? "\n" : "  written to " + file + "\n";
  if (tensor.shape().empty()) {
    const int digits = tensor.dtype() == DType::kFloat64 ? kDoubleDigits : 7;
    return text + "  " + value_text(exact_element(tensor, 0), digits) + "\n";
  }
  const TensorSummary summary = summarise(tensor);
  std::vector<std::string> facts;
  if (!summary.mean.is_null()) {
    facts = {"min " + value_text(summary.min), "max " + value_text(summary.max),
             "mean " + value_text(summary.mean)};
  }
  if (summary.nan_count > 0) {
    facts.push_back(fmt::format("{} NaN", summary.nan_count));
  }
  if (summary.inf_count > 0) {
    facts.push_back(fmt::format("{} infinite", summary.inf_count));
  }
  text += file.empty() ? preview(tensor, "  ") : "";
  return facts.empty() ? text : fmt::format("{}  {}\n", text, fmt::join(facts, ", "));
}

// Of a run's report or a compile's result, if it has a winner.
template <typename Configured>
void add_winner(Table& table, const Configured& result) {
  if (result.winner) {
    table.add({"tuned", config_text(result) + (result.winner_is_nearest
                                                   ? ", the winner for the nearest size:"
                                                   : ", the winner for this call")});
    if (result.winner_is_nearest) {
      table.add({"", result.winner->call});
    }
    if (result.winner_is_nearest && result.winner->job) {
      table.add({"", "checked against the defaults at this size"});
    }
  }
}

template <typename Configured>
void add_untuned_config(Table& table, const Configured& result) {
  if (const std::string config = config_text(result); !result.winner && !config.empty()) {
    table.add({"config", config});
  }
}

void add_report(Table& table, const RunReport& report) {
  table.add({"device", device_text(report.device)});
  table.add({"kernel", origin_text(report.cache, report.compile_ms)});
  add_winner(table, report);
  if (!report.dropped.empty()) {
    table.add({"dropped", dropped_summary(report.dropped)});
  }
}

// The text and an empty line, or nothing.
std::string paragraph(const std::string& text) {
  const size_t last = text.find_last_not_of(" \n");
  return last == std::string::npos ? "" : text.substr(0, last + 1) + "\n\n";
}

// Puts what the kernels printed before the text, and the verdict after it.
std::string framed(const std::string& text, const RunReport& report) {
  return (report.printed.empty() ? "" : with_newline(report.printed) + "\n") + text +
         (report.verdict ? "\n" + with_newline(report.verdict->summary) : "");
}

std::string warnings_text(const RunReport& report) {
  std::string text = paragraph(report.compile_log);
  for (const std::string& warning : report.warnings) {
    text += "kiln: warning: " + warning + "\n";
  }
  return text;
}

Printout show(const VersionAnswer& answer) { return {"kiln " + answer.version + "\n"}; }

Printout show(const std::vector<OpDescription>& ops) {
  Table table;
  for (const OpDescription& op : ops) {
    table.add({op.name, op.summary});
  }
  return {table.text(), "\n'kiln ops NAME' describes one.\n"};
}

Printout show(const OpDescription& op) {
  Table attributes("  ");
  for (const AttributeDescription& attribute : op.attributes) {
    attributes.add({attribute.name, values_text(attribute), attribute.description});
  }
  Table tunables("  ");
  for (const TunableDescription& tunable : op.tunables) {
    tunables.add({tunable.name, fmt::format("{}", fmt::join(tunable.values, ", "))});
  }
  return {signature(op) + "\n\n" + with_newline(op.summary) +
          (op.details.empty() ? "" : "\n" + with_newline(op.details)) +
          section("Inputs", tensor_table(op.inputs, " (optional)")) +
          section("Attributes", attributes) +
          section("Outputs", tensor_table(op.outputs, " (only with --output)")) +
          section("Tunables (the first value is the default)", tunables)};
}

Printout show(const RunAnswer& answer) {
  std::string outputs;
  for (const auto& [name, tensor] : answer.result.outputs) {
    const std::string file = answer.files.contains(name) ? answer.files.at(name) : "";
    outputs.insert(name == "output" ? 0 : outputs.size(), output_text(name, tensor, file) + "\n");
  }
  const RunReport& report = answer.result.report;
  Table table;
  add_report(table, report);
  table.add({"time", microseconds_text(report.kernel_us) +
                         (report.device.emulated ? " (emulated: not a GPU's time)" : "")});
  return {framed(outputs + table.text(), report), warnings_text(report)};
}

void add_throughput(Table& table, const BenchAnswer& answer) {
  const std::optional<Throughput>& throughput = answer.result.throughput;
  const bool arithmetic = throughput && throughput->bound == Bound::kArithmetic;
  const auto text_of = [&](double rate) {
    return arithmetic ? flops_text(rate) : rate_text(rate / 1e9);
  };
  const double rate = throughput ? throughput->rate : answer.gigabytes_per_second() * 1e9;
  const std::string moved = fmt::format(" ({} moved)", size_text(answer.result.bytes_moved));
  table.add({arithmetic ? "arithmetic" : "bandwidth", text_of(rate) + (arithmetic ? "" : moved)});
  if (throughput) {
    table.add({"ceiling", fmt::format("{:.0f}% of this card's {} ({})", 100 * throughput->share,
                                      text_of(throughput->ceiling), throughput->ceiling_method)});
  }
}

std::string profile_text(const BenchResult& result) {
  constexpr size_t kMostRows = 12;
  if (result.diagnosis.empty()) {
    return "";
  }
  const auto of = [](uint64_t part, uint64_t whole) {
    return whole == 0 ? std::string("-") : fmt::format("{} in {}", part, whole);
  };
  const auto percent = [](double share) { return fmt::format("{:.0f}%", 100 * share); };
  const auto traffic = [&](double bytes, double use) {
    return fmt::format("{}, {}", size_text(static_cast<uint64_t>(bytes)), percent(use));
  };
  Table table("  ", 1);
  if (!result.counters.empty()) {
    table.add(
        {"kernel", "time", "occupancy", "DRAM", "L2", "bank conflicts", "tensor", "main stall"});
  }
  for (const KernelProfile& one : result.counters) {
    table.add(
        {one.kernel, microseconds_text(one.time_us), percent(one.occupancy),
         traffic(one.dram_bytes, one.dram_use), traffic(one.l2_bytes, one.l2_use),
         of(static_cast<uint64_t>(one.bank_conflicts), static_cast<uint64_t>(one.shared_passes)),
         percent(one.tensor_use), one.stall + ", " + percent(one.stall_share)});
  }
  if (!result.profile.empty()) {
    table.add({"line", "excess sectors", "bank conflicts", "divergent branches"});
  }
  for (const auto& line : result.profile | std::views::take(kMostRows)) {
    table.add({line.place, of(line.excess_sectors, line.sectors),
               of(line.bank_conflicts, line.shared_accesses),
               of(line.divergent_branches, line.branches)});
  }
  return fmt::format("\n{}\n\n{}", result.diagnosis, table.text());
}

Printout show(const BenchAnswer& answer) {
  const BenchResult& result = answer.result;
  const bool emulated = result.report.device.emulated;
  Table table;
  table.add({"median", microseconds_text(result.median_us)});
  table.add({"noise", microseconds_text(result.noise_us) + " either way (95% confidence)"});
  table.add({"spread", microseconds_text(result.spread_us) + " (interquartile range)"});
  table.add({"fastest", microseconds_text(result.min_us)});
  add_throughput(table, answer);
  const char* l2 = answer.warm_l2 ? ", L2 left warm" : ", L2 flushed before each";
  table.add({"samples", fmt::format("{}{}", result.samples_us.size(), emulated ? "" : l2)});
  table.add({});
  add_report(table, result.report);
  add_untuned_config(table, result.report);
  const char* caveat =
      emulated ? "\nThese are the emulator's times on the CPU, not a GPU's.\n" : "";
  return {framed(table.text() + caveat + profile_text(result), result.report),
          warnings_text(result.report)};
}

Printout show(const CompileAnswer& answer) {
  std::string report;
  std::string code;
  for (size_t i = 0; i < answer.result.images.size(); ++i) {
    const CompiledImage& image = answer.result.images[i];
    report +=
        fmt::format("{}{} for {}: {}\n\n{}", i == 0 ? "" : "\n", image.name, answer.result.arch,
                    origin_text(image.cache, image.compile_ms), paragraph(image.log));
    Table table("  ", 1);
    table.add({"kernel", "registers", "shared", "stack", "spills"});
    for (const KernelResources& kernel : image.kernels) {
      table.add({kernel.name, std::to_string(kernel.registers), size_text(kernel.shared_bytes),
                 size_text(kernel.stack_bytes), size_text(kernel.spill_bytes)});
    }
    report += (image.kernels.empty() ? "No kernels were compiled.\n" : table.text()) +
              contents_text(image);
    if (i < answer.cubin_files.size()) {
      report += "\ncubin written to " + answer.cubin_files[i] + "\n";
    }
    code += with_newline(image.source) + with_newline(image.ptx);
  }
  Table config;
  add_winner(config, answer.result);
  add_untuned_config(config, answer.result);
  if (answer.result.winner) {
    config.add({"", "found on " + answer.result.winner->device});
  }
  if (const std::string lines = config.text(); !lines.empty()) {
    report += "\n" + lines;
  }
  // Code has standard output to itself, so that it can be redirected to a file.
  return code.empty() ? Printout{report} : Printout{code, report};
}

Printout show(const SweepsAnswer& answer) {
  Printout all;
  for (size_t i = 0; i < answer.sweeps.size(); ++i) {
    const Printout one = tuning_text(answer.sweeps[i]);
    all.out += fmt::format("{}At {}\n\n{}", i == 0 ? "" : "\n", answer.sizes[i], one.out);
    all.err += all.err.find(one.err) == std::string::npos ? one.err : "";
  }
  return all;
}

Printout show(const CallExportAnswer& answer) {
  Table table("  ");
  for (const ExportedTarget& target : answer.result.targets) {
    table.add({target.arch, config_text(target),
               target.tuned_on.empty() ? "not tuned" : "tuned on " + target.tuned_on});
  }
  Printout printout{fmt::format("{} written to {}\n\n{}",
                                counted(answer.result.files.size(), "file"), answer.folder,
                                table.text())};
  for (const std::string& warning : answer.result.warnings) {
    printout.err += fmt::format("warning: {}\n", warning);
  }
  return printout;
}

Printout show(const CacheAnswer& answer) {
  const CacheStats& stats = answer.stats;
  Table facts;
  facts.add({"folder", stats.directory});
  if (answer.server.empty()) {
    facts.add({"holds", fmt::format("{}, {}", counted(stats.disk.entries, "image"),
                                    size_text(stats.disk.bytes))});
    facts.add({"limit", size_text(stats.disk.limit_bytes)});
    return {facts.text()};
  }
  facts.add({"compiles", std::to_string(stats.compiles)});
  facts.add({"damaged entries", std::to_string(stats.damaged)});
  facts.add({"failed writes", std::to_string(stats.write_failures)});
  if (const std::optional<SharedTierStats>& shared = stats.shared) {
    facts.add(
        {"shared tier", fmt::format("{}, {}, {}, {}, {} rejected",
                                    shared->reachable ? "reachable" : "not reachable",
                                    counted(shared->hits, "hit"), counted(shared->writes, "write"),
                                    counted(shared->failures, "failure"), shared->rejected)});
  }
  Table tiers("", 1);
  tiers.add({"", "images", "size", "limit", "hits", "evictions"});
  for (const auto& [name, tier] :
       {std::pair("loaded", stats.modules), std::pair("memory", stats.memory),
        std::pair("disk", stats.disk)}) {
    tiers.add({name, std::to_string(tier.entries), size_text(tier.bytes),
               size_text(tier.limit_bytes), std::to_string(tier.hits),
               std::to_string(tier.evictions)});
  }
  return {tiers.text() + "\n" + facts.text()};
}

Printout show(const CacheRemoval& removal) {
  return {fmt::format("removed {}, {}\nTuning results stay; 'kiln winners forget' removes them.\n",
                      counted(removal.removed_entries, "image"), size_text(removal.removed_bytes))};
}

Printout show(const InfoAnswer& answer) {
  const ServerInfo& info = answer.info;
  Table table;
  table.add({"server", answer.server.empty()
                           ? fmt::format("Kiln {}, private to this command", info.version)
                           : fmt::format("Kiln {} at {}, up {}", info.version, answer.server,
                                         duration_text(Seconds(info.uptime_seconds)))});
  table.add({"compiler", fmt::format("NVRTC {}, {}confined by Landlock", info.nvrtc_version,
                                     info.compilers_confined ? "" : "not ")});
  table.add({"limits", fmt::format("{} per message, {} axes per tensor",
                                   size_text(info.max_message_bytes), info.max_rank)});
  if (!answer.server.empty()) {
    table.add({"workspaces", fmt::format("{} open", info.workspaces)});
  }
  for (const DeviceStatus& status : info.devices) {
    const Device& device = status.device;
    table.add(
        {device.id, fmt::format("{}, {}, {}, {}", device.name, device.arch,
                                counted(device.sm_count, "SM"), size_text(device.memory_bytes))});
    table.add({"", status.ready ? fmt::format("ready, {} in use, {}", size_text(status.used_bytes),
                                              counted(status.worker_restarts, "worker restart"))
                                : "not ready: " + status.problem});
    table.add({"", fmt::format("{}, {} spare, {}", counted(status.job_workers, "job worker"),
                               status.spare_workers, counted(status.active_calls, "active call"))});
  }
  for (const std::string& note : info.notes) {
    table.add({"note", note});
  }
  return {table.text()};
}

template <typename About>
  requires requires(const About& answer) { tuning_text(answer); }
Printout show(const About& answer) {
  return tuning_text(answer);
}

}  // namespace

Printout as_text(const Answer& answer) {
  return std::visit([](const auto& held) { return show(held); }, answer);
}

Printout as_text(const Error& error) {
  const ErrorDetail& detail = error.detail();
  return {with_newline(detail.printed), fmt::format("kiln: {}\n", error.what())};
}

}  // namespace kiln::cli
