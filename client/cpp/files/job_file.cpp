// Reads a job file. It checks the form alone: what names and expressions mean is the server's
// affair.
#include <algorithm>
#include <charconv>
#include <cmath>

#include "client/cpp/files/source_files.h"
#include "client/cpp/files/toml_reader.h"
#include "kiln/job.h"

namespace kiln::client {
namespace {

namespace fs = std::filesystem;

// Sets `out` from a key that may be left out.
template <typename Out, typename Read>
void read_key(const Field& table, std::string_view key, Out& out, Read read) {
  if (const std::optional<Field> field = table.find(key)) {
    out = std::invoke(read, *field);
  }
}

template <typename Read>
auto read_each(const std::vector<Field>& items, Read read) {
  std::vector<std::invoke_result_t<Read, Field>> values;
  values.reserve(items.size());
  for (const Field& item : items) {
    values.push_back(std::invoke(read, item));
  }
  return values;
}

template <typename Read>
auto table_of(Read read) {
  return [read](const Field& table) {
    std::map<std::string, std::invoke_result_t<Read, Field>> values;
    for (const auto& [name, field] : table.entries()) {
      values.emplace(name, read(field));
    }
    return values;
  };
}

std::vector<std::string> strings(const Field& list) {
  return read_each(list.items(), &Field::text);
}

Expression expression(const Field& field) {
  if (const auto integer = field.get_if<int64_t>()) {
    return *integer;
  }
  if (const auto text = field.get_if<std::string>()) {
    return *text;
  }
  throw field.expected("an integer, or an expression in quotes");
}

std::vector<Expression> extents(const Field& field) {
  return read_each(field.one_or_more(), expression);
}

std::optional<int64_t> integer_or_truth(const Field& field) {
  const std::optional<bool> truth = field.get_if<bool>();
  return truth ? std::optional<int64_t>(*truth) : field.get_if<int64_t>();
}

std::vector<int64_t> parameter(const Field& field) {
  const std::vector<Field> values = field.one_or_more();
  if (values.empty()) {
    throw field.error("is empty; list its values, the default first");
  }
  return read_each(values, [](const Field& value) {
    if (const auto integer = integer_or_truth(value)) {
      return *integer;
    }
    throw value.expected("an integer, true, false or a text");
  });
}

// If one of a parameter's values is a text, they all are.
void read_parameters(const Field& table, Job& job) {
  for (const auto& [name, field] : table.entries()) {
    const std::vector<Field> values = field.one_or_more();
    const auto is_text = [](const Field& value) { return value.get_if<std::string>().has_value(); };
    if (std::ranges::none_of(values, is_text)) {
      job.tune[name] = parameter(field);
      continue;
    }
    job.tune_texts[name] = read_each(values, [](const Field& value) {
      const std::optional<int64_t> integer = integer_or_truth(value);
      return integer ? std::to_string(*integer) : value.text();
    });
  }
}

// The shortest double literal that reads back as the same number.
std::string float_literal(double number) {
  if (!std::isfinite(number)) {
    return std::isnan(number) ? "(0.0 / 0.0)" : number > 0 ? "(1.0 / 0.0)" : "(-1.0 / 0.0)";
  }
  const std::string text = fmt::format("{}", number);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string define(const Field& field) {
  if (const auto integer = integer_or_truth(field)) {
    return std::to_string(*integer);
  }
  if (const auto number = field.get_if<double>()) {
    return float_literal(*number);
  }
  if (const auto text = field.get_if<std::string>()) {
    return *text;
  }
  throw field.expected("a number, true, false or a string");
}

JobBuffer buffer(const Field& table) {
  table.allow_only({"shape", "dtype", "init", "output", "low", "high", "seed"});
  JobBuffer out;
  read_key(table, "shape", out.shape, extents);
  read_key(table, "dtype", out.dtype, [](const Field& field) {
    return field.placed([name = field.text()] { return parse_dtype(name); });
  });
  read_key(table, "init", out.init, &Field::text);
  read_key(table, "output", out.output, &Field::truth);
  read_key(table, "low", out.low, &Field::number);
  read_key(table, "high", out.high, &Field::number);
  read_key(table, "seed", out.seed, [](const Field& field) {
    const int64_t seed = field.get_if<int64_t>().value_or(-1);
    return seed >= 0 ? static_cast<uint64_t>(seed) : throw field.expected("an integer from 0 up");
  });
  return out;
}

RawBytes raw_bytes(const Field& field) {
  constexpr int kHex = 16;
  const std::string text = field.text();
  RawBytes raw;
  for (size_t at = 0; (at = text.find_first_not_of(" \t\r\n", at)) != std::string::npos; at += 2) {
    uint8_t byte = 0;
    const char* first = &text[at];
    if (at + 2 > text.size() || std::from_chars(first, first + 2, byte, kHex).ptr != first + 2) {
      throw field.expected("two hex digits for each byte, such as \"0000803f\"");
    }
    raw.bytes += static_cast<char>(byte);
  }
  return raw;
}

TensorMap tensor_map(const Field& table) {
  table.allow_only({"tensor_map", "offset", "box", "swizzle", "shape", "strides"});
  TensorMap map = {{table.need("tensor_map").text()}, extents(table.need("box"))};
  read_key(table, "offset", map.start.offset, expression);
  read_key(table, "swizzle", map.swizzle, expression);
  read_key(table, "shape", map.shape, extents);
  read_key(table, "strides", map.strides, extents);
  return map;
}

Argument table_argument(const Field& table) {
  if (table.find("tensor_map")) {
    return tensor_map(table);
  }
  table.allow_only({"buffer", "offset", "null", "raw", "tensor_map"});
  if (const auto null = table.find("null")) {
    table.allow_only({"null"});
    return null->truth() ? Argument(nullptr) : throw null->expected("true");
  }
  if (const auto raw = table.find("raw")) {
    table.allow_only({"raw"});
    return raw_bytes(*raw);
  }
  Pointer pointer = {.buffer = table.need("buffer").text()};
  read_key(table, "offset", pointer.offset, expression);
  return pointer;
}

Argument argument(const Field& field) {
  if (const auto integer = integer_or_truth(field)) {
    return *integer;
  }
  if (const auto number = field.get_if<double>()) {
    return *number;
  }
  if (const auto text = field.get_if<std::string>()) {
    return *text;
  }
  if (field.is_table()) {
    return table_argument(field);
  }
  throw field.expected("a number, a string, { buffer = ... }, { null = true } or { raw = ... }");
}

Launch launch(const Field& table, const Field& kernel) {
  table.allow_only({"launch", "grid", "block", "cluster", "shared", "args"});
  Launch out = {.kernel = kernel.text(),
                .grid = extents(table.need("grid")),
                .block = extents(table.need("block"))};
  read_key(table, "cluster", out.cluster, extents);
  read_key(table, "shared", out.shared, expression);
  read_key(table, "args", out.args,
           [](const Field& list) { return read_each(list.items(), argument); });
  return out;
}

Step step(const Field& table) {
  table.allow_only({"launch", "grid", "block", "cluster", "shared", "args", "fill", "copy", "set",
                    "value", "to", "count"});
  if (const auto kernel = table.find("launch")) {
    return launch(table, *kernel);
  }
  Expression count;
  read_key(table, "count", count, expression);
  if (const auto place = table.find("fill")) {
    table.allow_only({"fill", "value", "count"});
    return Fill{place->text(), argument(table.need("value")), count};
  }
  if (const auto place = table.find("copy")) {
    table.allow_only({"copy", "to", "count"});
    return Copy{place->text(), table.need("to").text(), count};
  }
  if (const auto symbol = table.find("set")) {
    table.allow_only({"set", "value", "count"});
    return Set{symbol->text(), argument(table.need("value")), count};
  }
  throw table.error("does nothing; give it one of launch, fill, copy and set");
}

std::vector<Step> steps(const Field& list) {
  if (!list.is_list()) {
    throw list.expected("a list of tables; open each step with [[step]]");
  }
  return read_each(list.items(), step);
}

std::map<std::string, fs::path> listed_headers(const Field& field, const fs::path& folder) {
  const auto path = [&folder](const Field& item) {
    const fs::path file = folder / item.text();
    std::error_code ignored;
    return fs::exists(file, ignored)
               ? file
               : throw item.error(fmt::format("is {}, and there is no such file", file.string()));
  };
  if (field.is_table()) {
    return table_of(path)(field);
  }
  if (!field.is_list()) {
    throw field.expected("a list of paths, or a table of name = path");
  }
  std::map<std::string, fs::path> headers;
  for (const Field& item : field.items()) {
    headers[item.text()] = path(item);
  }
  return headers;
}

Source source(const Field& top, const fs::path& folder, HeaderSearch search) {
  read_key(top, "headers", search.listed,
           [&folder](const Field& field) { return listed_headers(field, folder); });
  const std::optional<Field> path = top.find("source");
  const std::optional<Field> code = top.find("code");
  Source out;
  if (path && !code) {
    const fs::path file = folder / path->text();
    out = gather_source(path->placed([&] { return read_text(file); }), file.parent_path(), search);
    out.name = file.filename();
  } else if (code && !path) {
    out = gather_source(code->text(), folder, search);
  } else {
    throw code ? code->error("is given beside 'source'; keep one of the two")
               : top.error("needs 'source' (a path) or 'code' (the text), above the first [table]");
  }
  read_key(top, "defines", out.defines, table_of(define));
  read_key(top, "options", out.options, strings);
  return out;
}

}  // namespace

Job Job::from_file(const fs::path& path, const std::vector<std::string>& include_dirs) {
  const toml::table document = parse_toml(path);
  const Field top(document, "");
  // This comes first, since another version may have other keys.
  if (const auto version = top.find("version"); version && version->get_if<int64_t>() != 1) {
    throw version->expected("1, the only version of job file that this Kiln reads");
  }
  top.allow_only({"version", "source", "code", "headers", "defines", "options", "restrict",
                  "unchecked", "sizes", "tune", "buffers", "step"});
  Job job = {.source = client::source(top, path.parent_path(), {.folders = include_dirs})};
  read_key(top, "sizes", job.sizes, table_of(expression));
  if (const std::optional<Field> tune = top.find("tune")) {
    read_parameters(*tune, job);
  }
  read_key(top, "restrict", job.restrict, strings);
  read_key(top, "buffers", job.buffers, table_of(buffer));
  read_key(top, "step", job.steps, client::steps);
  read_key(top, "unchecked", job.unchecked, &Field::truth);
  return job;
}

}  // namespace kiln::client
