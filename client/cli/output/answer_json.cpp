// Shows each answer to a program. Keys are only ever added.
//
// A struct of <kiln/messages.h> is shown field by field, and then goes through its adjust().
#include <nlohmann/json.hpp>

#include <cmath>
#include <ranges>

#include "client/cli/output/answer.h"
#include "client/cli/output/tensor_summary.h"

namespace kiln::cli {
namespace {

using namespace client;
using Json = nlohmann::ordered_json;
using Keys = std::initializer_list<const char*>;

template <typename T>
Json show(const T& value);

void drop(Json& json, Keys keys) {
  for (const char* key : keys) {
    json.erase(key);
  }
}

Json taken(Json& json, const char* key) {
  Json value = std::move(json.at(key));
  json.erase(key);
  return value;
}

void null_if_empty(Json& json, Keys keys) {
  for (const char* key : keys) {
    if (Json& value = json[key];
        value == 0 || (value.is_string() && value.get_ref<std::string&>().empty())) {
      value = nullptr;
    }
  }
}

// The keys that every answer about a call starts with, and then `rest`.
Json about_call(const Target& target, const Device& device, Json rest) {
  Json json = {{"op", target.is_job ? Json() : Json(target.name)},
               {"job", target.is_job ? Json(target.name) : Json()},
               {"device", device.id},
               {"device_name", device.name},
               {"emulated", device.emulated}};
  rest.erase("device");
  json.update(rest);
  return json;
}

void adjust(const auto& /*plain*/, Json& /*json*/) {}
void adjust(const KernelParameter& /*plain*/, Json& json) { drop(json, {"layout", "written_at"}); }
void adjust(const DeviceVariable& /*plain*/, Json& json) {
  drop(json, {"layout", "changes", "symbol"});
}
void adjust(const DeviceStatus& /*plain*/, Json& json) { json.update(taken(json, "device")); }
void adjust(const RunReport& plain, Json& json) { json["tuned"] = plain.winner.has_value(); }
void adjust(const BenchResult& /*plain*/, Json& json) { json.update(taken(json, "report")); }

void adjust(const AttributeDescription& /*plain*/, Json& json) {
  json["default"] = taken(json, "default_value");
}

void adjust(const TunableDescription& /*plain*/, Json& json) {
  if (const Json texts = taken(json, "texts"); !texts.empty()) {
    json["values"] = texts;
  }
}

void adjust(const CompiledImage& /*plain*/, Json& json) {
  drop(json, {"cubin", "template_signatures"});
  null_if_empty(json, {"source", "ptx", "cubin_file"});
}

void adjust(const CompileResult& plain, Json& json) {
  drop(json, {"ok", "error_log"});
  json["tuned"] = plain.winner.has_value();
}

void adjust(const Trial& plain, Json& json) {
  null_if_empty(json, {"final_us"});
  if (!plain.ok()) {
    json.update({{"time_us", nullptr}, {"spread_us", nullptr}});
  }
}

void adjust(const Winner& /*plain*/, Json& json) {
  json.update({{"is_job", taken(json, "job")}, {"device_name", taken(json, "device")}});
  null_if_empty(json, {"default_us", "owner"});
}

void adjust(const TuneResult& plain, Json& json) {
  drop(json, {"html", "csv"});
  json.update(taken(json, "plan"));
  json["best"] = plain.winner ? Json(json["winner"]["config"]) : Json();
}

void adjust(const ErrorDetail& plain, Json& json) {
  json["reason"] = plain.reason == Reason::kUnspecified ? Json() : Json(json["reason"]);
  null_if_empty(json, {"subject", "suggestion", "request_id"});
}

Json json_of(double number) {
  return std::isfinite(number) ? Json(number)
                               : Json(std::isnan(number) ? "NaN"
                                      : number > 0       ? "Infinity"
                                                         : "-Infinity");
}

Json json_of(DType dtype) { return dtype_name(dtype); }
Json json_of(Seconds time) { return time.count(); }
Json json_of(const Placeholder& spec) {
  return {{"dtype", show(spec.dtype)}, {"shape", spec.shape}};
}

Json json_of(const Value& value) {
  Json json;
  const auto try_as = [&](const auto* held) { json = held != nullptr ? show(*held) : json; };
  try_as(value.get_if<bool>());
  try_as(value.get_if<int64_t>());
  try_as(value.get_if<double>());
  try_as(value.get_if<std::string>());
  try_as(value.get_if<Value::List>());
  return json;
}

Json json_of(const Tensor& tensor) {
  const TensorSummary summary = summarise(tensor);
  Json json = show(Placeholder{tensor.dtype(), tensor.shape()});
  json["summary"] = {{"min", show(summary.min)},
                     {"max", show(summary.max)},
                     {"mean", show(summary.mean)},
                     {"nan_count", summary.nan_count},
                     {"inf_count", summary.inf_count}};
  if (tensor.shape().empty()) {
    json["value"] = show(exact_element(tensor, 0));
  }
  return json;
}

template <typename T>
Json show(const T& value) {
  Json json = Json::object();
  if constexpr (
      requires { static_cast<Json (*)(T)>(json_of); } ||
      requires { static_cast<Json (*)(const T&)>(json_of); }) {
    json = json_of(value);
  } else if constexpr (requires { value.has_value(); }) {
    json = value ? show(*value) : Json();
  } else if constexpr (std::is_enum_v<T>) {
    json = enum_name(value);
  } else if constexpr (std::is_arithmetic_v<T> || std::same_as<T, std::string>) {
    json = value;
  } else if constexpr (requires { typename T::mapped_type; }) {
    for (const auto& [name, item] : value) {
      json[name] = show(item);
    }
  } else if constexpr (std::ranges::range<T>) {
    json = Json::array();
    for (const auto& item : value) {
      json.push_back(show(item));
    }
  } else {
    each_field(value, [&](const char* name, const auto& field) { json[name] = show(field); });
    if (json.contains("config_texts")) {
      const Json texts = taken(json, "config_texts");
      json["config"].update(texts);
    }
    adjust(value, json);
  }
  return json;
}

Json with_server(const std::string& server, Json json) {
  json["server"] = server.empty() ? Json() : Json(server);
  return json;
}

Json whole(const auto& answer) { return show(answer); }
Json whole(const VersionAnswer& answer) { return {{"version", answer.version}}; }
Json whole(const std::vector<OpDescription>& ops) { return {{"ops", show(ops)}}; }
Json whole(const CacheAnswer& answer) { return with_server(answer.server, show(answer.stats)); }
Json whole(const InfoAnswer& answer) { return with_server(answer.server, show(answer.info)); }
Json whole(const WinnersAnswer& answer) { return {{"winners", show(answer.winners)}}; }
Json whole(const ShareAnswer& answer) { return {{"winners", show(answer.winners)}}; }

Json whole(const TuningRemoval& removal) {
  return {{"removed_winners", removal.winners}, {"removed_trials", removal.trials}};
}

Json whole(const RunAnswer& answer) {
  Json json = about_call(answer.target, answer.result.report.device, show(answer.result.report));
  json["outputs"] = show(answer.result.outputs);
  for (const auto& [name, file] : answer.files) {
    json["outputs"][name]["file"] = file;
  }
  return json;
}

Json whole(const BenchAnswer& answer) {
  Json json = about_call(answer.target, answer.result.report.device, show(answer.result));
  json.update({{"gb_per_s", answer.gigabytes_per_second()}, {"warm_l2", answer.warm_l2}});
  return json;
}

Json whole(const TuneAnswer& answer) {
  Json json = about_call(answer.target, answer.result.plan.device, show(answer.result));
  json.update({{"warm_l2", answer.warm_l2},
               {"report_file", answer.report_file},
               {"csv_file", answer.csv_file}});
  null_if_empty(json, {"report_file", "csv_file"});
  return json;
}

Json whole(const SweepsAnswer& answer) {
  Json sweeps = Json::array();
  for (size_t i = 0; i < answer.sweeps.size(); ++i) {
    sweeps.emplace_back(whole(answer.sweeps[i]))["at"] = answer.sizes[i];
  }
  return {{"sweeps", sweeps}};
}

Json whole(const CallExportAnswer& answer) {
  const auto files = std::views::keys(answer.result.files);
  return {{"folder", answer.folder},
          {"files", std::vector(files.begin(), files.end())},
          {"targets", show(answer.result.targets)},
          {"warnings", answer.result.warnings}};
}

Json whole(const ExportAnswer& answer) {
  return answer.file.empty()
             ? Json::parse(answer.exported.document)
             : Json{{"exported", answer.exported.winners.size()}, {"file", answer.file}};
}

Json whole(const CompileAnswer& answer) {
  Json json = show(answer.result);
  for (size_t i = 0; i < answer.cubin_files.size(); ++i) {
    json["images"][i]["cubin_file"] = answer.cubin_files[i];
  }
  return json;
}

// File names and compiler logs need not be UTF-8, and JSON must.
std::string line(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace

std::string as_json(const Answer& answer) {
  return line(std::visit([](const auto& held) { return whole(held); }, answer));
}

std::string as_json(const Error& error) {
  Json json = {{"code", code_name(error.code())}, {"message", error.what()}};
  json.update(show(error.detail()));
  return line({{"error", json}});
}

}  // namespace kiln::cli
