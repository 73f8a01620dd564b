#include "jit/compile/kernel_report.h"

#include <cxxabi.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <memory>

namespace kiln {
namespace {

constexpr size_t kNone = std::string_view::npos;

std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(text.size(), lines.back().size() + 1));
  }
  return lines;
}

bool is_report(std::string_view line) {
  return line.starts_with("ptxas info") || line.find(" bytes stack frame, ") != kNone;
}

// The 12 of "12 registers", where `unit` is " registers".
void read_count(std::string_view line, std::string_view unit, uint32_t& count) {
  if (const size_t end = line.find(unit); end != kNone && end > 0) {
    const size_t start = line.find_last_not_of("0123456789", end - 1) + 1;
    std::from_chars(line.data() + start, line.data() + end, count);
  }
}

// "scale<float>" for the symbol of "void scale<float>(float*)".
std::string plain_name(const std::string& symbol) {
  const std::unique_ptr<char, decltype(&std::free)> signature(
      symbol.starts_with("_Z") ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr)
                               : nullptr,
      &std::free);
  if (!signature) {
    return symbol;
  }
  std::string_view name = signature.get();
  for (int depth = 0; name.ends_with(')') || (depth > 0 && !name.empty());) {
    depth += static_cast<int>(name.back() == ')') - static_cast<int>(name.back() == '(');
    name.remove_suffix(1);
  }
  return std::string(name.substr(name.starts_with("void ") ? 5 : 0));
}

}  // namespace

std::vector<ImageKernel> kernels_in(std::string_view ptx, std::string_view log) {
  std::vector<ImageKernel> kernels;
  constexpr std::string_view kEntry = ".entry ";
  for (std::string_view line : lines_of(ptx)) {
    if (const size_t at = line.find(kEntry); at != kNone && line.starts_with('.')) {
      line.remove_prefix(at + kEntry.size());
      const std::string symbol(line.substr(0, line.find('(')));
      kernels.push_back({.name = plain_name(symbol), .symbol = symbol});
    }
  }

  constexpr std::string_view kHeading = "Function properties for ";
  auto kernel = kernels.end();
  for (const std::string_view line : lines_of(log)) {
    if (!is_report(line)) {
      continue;
    }
    if (const size_t at = line.find(kHeading); at != kNone) {
      kernel = std::ranges::find(kernels, line.substr(at + kHeading.size()), &ImageKernel::symbol);
    } else if (kernel != kernels.end()) {
      read_count(line, " registers", kernel->registers);
      read_count(line, " bytes smem", kernel->shared_bytes);
      read_count(line, " bytes stack frame", kernel->stack_bytes);
      read_count(line, " bytes spill stores", kernel->spill_bytes);
    }
  }
  return kernels;
}

std::string diagnostics_in(std::string_view log) {
  std::string diagnostics;
  for (const std::string_view line : lines_of(log)) {
    if (!is_report(line)) {
      diagnostics.append(line).push_back('\n');
    }
  }
  diagnostics.erase(diagnostics.find_last_not_of(" \n") + 1);
  return diagnostics;
}

}  // namespace kiln
