#include "jit/compile/compile_user_source.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "jit/core/error.h"
#include "jit/source/device_code.h"
#include "jit/source/dropped_includes.h"
#include "jit/source/parser/nesting.h"
#include "jit/source/supplied.h"

namespace kiln {
namespace {

using Kind = Declaration::Kind;

constexpr int kMostAttempts = 5;
constexpr size_t kMostNotes = 10;

// What the errors in a log are about.
struct Complaints {
  std::set<std::pair<std::string_view, uint32_t>> places;
  Words unknown;  // names that the compiler did not know
  bool about_unknown_names = false;
  bool about_halves = false;
};

Complaints complaints_in(std::string_view log) {
  Complaints complaints;
  while (!log.empty()) {
    const std::string_view line = log.substr(0, log.find('\n'));
    log.remove_prefix(std::min(line.size() + 1, log.size()));
    const auto has = [&](std::string_view part) { return line.find(part) != std::string::npos; };
    complaints.about_halves |= has("__half") || has("__nv_bfloat16");
    const size_t end = line.find("): error");
    const size_t open = line.rfind('(', end);
    if (end == std::string_view::npos || open == std::string_view::npos) {
      continue;
    }
    uint32_t number = 0;
    std::from_chars(line.data() + open + 1, line.data() + end, number);
    complaints.places.emplace(line.substr(0, open), number);
    if (has("is undefined") || has("has no member") || has("is not a") || has("must be a")) {
      complaints.about_unknown_names = true;
      const std::vector<Token> tokens = tokenise(line.substr(end));
      const auto name = std::ranges::find_if(
          tokens.rbegin(), tokens.rend(),
          [](const Token& token) { return token.text.size() > 2 && token.text.starts_with('"'); });
      if (name != tokens.rend()) {
        complaints.unknown.insert(name->text.substr(1, name->text.size() - 2));
      }
    }
  }
  return complaints;
}

bool has_any_name(const Declaration& declaration, const Words& names) {
  return std::ranges::any_of(declaration.names, [&](auto name) { return names.contains(name); });
}

class Attempts {
 public:
  Attempts(const CompileJob& job, const std::filesystem::path& toolkit)
      : job_(job), toolkit_(toolkit), outline_(job.name, job.source, job.headers) {
    check_nesting(outline_);
    for (const std::string& kernel : job.kernels) {
      requested_.add(tokenise(kernel));
    }
  }

  Image compile(const Nvrtc& nvrtc) {
    code_ = choose_device_code(outline_, requested_, corrections_);
    Erased erased = erase_host_code(outline_, code_);
    CompileJob job = job_;
    job.source = std::move(erased.texts[0]);
    for (size_t i = 1; i < erased.texts.size(); ++i) {
      job.headers[std::string(outline_.spelling.files[i].name)] = std::move(erased.texts[i]);
    }
    job.headers.merge(headers(options_));
    for (const std::string_view file : {kToolkitFile, kSuppliedFile}) {
      job.options.push_back(fmt::format("{}{}", kPreIncludeOption, file));
    }
    // What is left without a qualifier is constexpr, which nvcc can be told to allow as well.
    job.options.emplace_back("--device-as-default-execution-space");
    allow_gcc_extensions(job);
    if (minimal_ = !options_.all_included && needs_no_runtime(job); minimal_) {
      job.options.emplace_back(kMinimal);
    }
    Image image = nvrtc.compile(job);
    image.dropped = std::move(erased.dropped);
    return image;
  }

  // Whether the errors come of dropping something that had failed, and so was needed after all.
  bool misses_what_failed(const Complaints& complaints) const {
    return std::ranges::any_of(corrections_.drop, [&](size_t i) {
      return has_any_name(outline_.declarations[i], complaints.unknown);
    });
  }

  // False if the errors give no reason to think that another attempt would do better.
  bool correct(const Complaints& complaints) {
    bool changed = false;
    for (size_t i = 0; i < code_.kept.size(); ++i) {
      const Declaration& declaration = outline_.declarations[i];
      if (!code_.kept[i] && !code_.host_only[i] && has_any_name(declaration, complaints.unknown)) {
        changed |= corrections_.keep.insert(i).second;
      }
    }
    if (complaints.about_unknown_names) {
      const Headers before = headers(options_);
      options_.all_included = true;
      for (const std::string_view name : complaints.unknown) {
        options_.missed.emplace(name);
      }
      changed |= minimal_ || headers(options_) != before;
    }
    for (size_t i = 0; !changed && i < code_.kept.size(); i = outline_.declarations[i].next) {
      if (complaints.about_unknown_names && is_blamed(i, complaints) && may_be_kept_by_chance(i)) {
        corrections_.drop.insert(i);
      }
    }
    return changed ||
           std::exchange(drops_tried_, corrections_.drop.size()) < corrections_.drop.size();
  }

  bool try_bare_halves(const Complaints& complaints) {
    return complaints.about_halves && !std::exchange(options_.bare_halves, true);
  }

  // Says why a name that the source does declare was not known.
  std::string notes(const Complaints& complaints) const {
    std::vector<std::string> lines;
    for (size_t i = 0; i < code_.kept.size(); ++i) {
      if (code_.host_only[i] && has_any_name(outline_.declarations[i], complaints.unknown)) {
        const DroppedCode dropped = describe(outline_, outline_.declarations[i]);
        lines.push_back(fmt::format(
            "{}({}): note: {} was dropped as host code; for device code to use it, mark it "
            "__device__ or constexpr\n",
            dropped.file, dropped.line, dropped.what));
      }
    }
    if (complaints.about_unknown_names) {
      std::ranges::move(notes_on_dropped_includes(outline_, code_, words_at_fault(complaints)),
                        std::back_inserter(lines));
    }
    lines.resize(std::min(lines.size(), kMostNotes));
    return fmt::format("{}", fmt::join(lines, ""));
  }

 private:
  Headers headers(const SupplyOptions& options) const {
    return supplied_headers(outline_, code_.kept, code_.mentions, toolkit_, options);
  }

  Words words_at_fault(const Complaints& complaints) const {
    Words words = complaints.unknown;
    for (const SpeltToken& token : outline_.spelling.tokens) {
      if (complaints.places.contains({token.origin, token.line})) {
        words.insert(token.text);
      }
    }
    return words;
  }

  // Without the runtime's and the textures' declarations, a small compile is a tenth faster.
  bool needs_no_runtime(const CompileJob& job) const {
    const auto is_of_runtime = [](std::string_view word) {
      word.remove_prefix(std::min(word.find_first_not_of('_'), word.size()));
      return std::ranges::any_of(std::array{"cuda", "CU", "tex", "surf", "make_cuda"},
                                 [&](const char* start) { return word.starts_with(start); });
    };
    return job.headers.at(std::string(kToolkitFile)).find("#include") == std::string::npos &&
           std::ranges::none_of(code_.mentions.words, is_of_runtime);
  }

  // Two that nvcc takes by default, and NVRTC only when asked.
  void allow_gcc_extensions(CompileJob& job) const {
    std::vector<std::string>& options = job.options;
    const auto& words = code_.mentions.words;
    if ((words.contains("__int128") || words.contains("__int128_t") ||
         words.contains("__uint128_t")) &&
        std::ranges::count(options, "--device-int128") == 0) {
      options.emplace_back("--device-int128");
    }
    if (std::ranges::count(options, "--std=c++20") > 0) {
      return;
    }
    for (size_t i = 0; i < code_.kept.size(); i = outline_.declarations[i].next) {
      const Declaration& declaration = outline_.declarations[i];
      for (size_t at = declaration.first; code_.kept[i] && at < declaration.end; ++at) {
        if (outline_.text(at) == "{" && outline_.text(at + 1) == "." && outline_.is_word(at + 2)) {
          // NVRTC takes {.rows = 4} only as C++20, but the source is still to see its own standard.
          std::erase(options, "--std=c++17");
          options.emplace_back("--std=c++20");
          job.headers.at(std::string(kSuppliedFile)) +=
              "#undef __cplusplus\n#define __cplusplus 201703L\n";
          return;
        }
      }
    }
  }

  // A host's type or constant is kept if some local variable has its name. One that shares
  // its name with another is never given up on, since the other would quietly take its place.
  bool may_be_kept_by_chance(size_t index) const {
    const Declaration& declaration = outline_.declarations[index];
    for (size_t i = index; i < declaration.next; ++i) {
      if (outline_.declarations[i].device) {
        return false;
      }
    }
    if (declaration.kind == Kind::kUsingNamespace &&
        is_supplied_namespace(outline_.text(declaration.end - 2))) {
      return false;
    }
    const Words names(declaration.names.begin(), declaration.names.end());
    for (size_t i = 0; i < code_.kept.size(); i = outline_.declarations[i].next) {
      if (i != index && code_.kept[i] && has_any_name(outline_.declarations[i], names)) {
        return false;
      }
    }
    return code_.kept[index] && !corrections_.keep.contains(index) &&
           (declaration.kind == Kind::kType || declaration.kind == Kind::kAlias ||
            declaration.kind == Kind::kVariable || declaration.kind == Kind::kUsingNamespace);
  }

  bool is_blamed(size_t index, const Complaints& complaints) const {
    const DroppedCode place = describe(outline_, outline_.declarations[index]);
    const auto next = complaints.places.lower_bound({place.file, place.line});
    return next != complaints.places.end() && next->first == place.file &&
           next->second <= place.last_line;
  }

  const CompileJob& job_;
  const std::filesystem::path& toolkit_;
  const Outline outline_;
  Mentions requested_;
  Corrections corrections_;
  size_t drops_tried_ = 0;
  bool minimal_ = false;
  SupplyOptions options_;
  DeviceCode code_;
};

}  // namespace

Image compile_user_source(const Nvrtc& nvrtc, const CompileJob& job,
                          const std::filesystem::path& toolkit) {
  Attempts attempts(job, toolkit);
  std::optional<Error> to_report;
  bool last_resort = false;
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    try {
      return attempts.compile(nvrtc);
    } catch (const Error& failure) {
      if (failure.detail().reason != Reason::kCompileFailed) {
        throw;
      }
      const Complaints complaints = complaints_in(failure.what());
      if (last_resort || attempts.misses_what_failed(complaints)) {
        break;
      }
      to_report.emplace(failure.code(), failure.what() + attempts.notes(complaints),
                        failure.detail());
      if (!attempts.correct(complaints)) {
        last_resort = attempts.try_bare_halves(complaints);
        if (!last_resort) {
          break;
        }
      }
    }
  }
  throw Error(to_report.value());
}

}  // namespace kiln
