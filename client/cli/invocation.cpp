#include "client/cli/invocation.h"

#include <CLI/CLI.hpp>

#include "client/cli/quantity.h"
#include "client/cpp/bad_input.h"

namespace kiln::cli {
namespace {

using client::bad_input;

constexpr uint64_t kMostSamples = 10000;

constexpr const char* kExamples = R"(
Examples:
  kiln ops erfinv
  kiln run erfinv input=0.1,0.5,0.9
  kiln bench erfinv input=rand:1024x1024:bf16
  kiln compile scale.cu -D BLOCK=256

'kiln COMMAND --help' lists a command's options.)";

constexpr const char* kValueForms = R"(
A tensor's VALUE is one of:
  a file        x.npy   batch.npz:key   w.safetensors:key
  a generator   randn:128x512   rand:8x8:f16:0.1..2   also zeros, ones, randint
  a literal     2.0   0.1,0.5   '[[1,2],[3,4]]:int32'
An attribute's or a tunable's is plain: full=true. 'kiln ops NAME' lists an op's names.)";

uint64_t parse_count(const std::string& text, uint64_t least, uint64_t most) {
  const auto count = parse_number<uint64_t>(text);
  if (!count || *count < least || *count > most) {
    throw bad_input("'{}' is not a whole number from {} to {}", text, least, most);
  }
  return *count;
}

void check_device(const std::string& device) {
  constexpr std::string_view kCuda = "cuda:";
  if (!device.empty() && device != "auto" && device != "cpu" &&
      !(device.starts_with(kCuda) && parse_number<uint16_t>(device.substr(kCuda.size())))) {
    throw bad_input(
        "there is no device '{}'; --device and KILN_DEVICE take auto, cpu or cuda:N, "
        "such as cuda:0",
        device);
  }
}

class Grammar {
 public:
  explicit Grammar(Invocation& out) : out_(out) {
    app_.footer(kExamples);
    app_.require_subcommand(0, 1);
    app_.get_formatter()->label("SUBCOMMAND", "COMMAND");
    app_.add_flag("--version", version_, "Print the version");
    add_shared(app_);
    // It reaches the parser only when something comes before it.
    app_.add_subcommand("serve", "Run a server")->group("Commands")->preparse_callback([](size_t) {
      throw bad_input("put 'serve' first, and the server's flags after it");
    });
    command(app_, "ops", "List the ops, or describe one", Command::kOps)
        .add_option("NAME", out_.target, "The op to describe")
        ->type_name("");
    add_run();
    add_bench();
    add_compile();
    add_cache();
    command(app_, "info", "Show the server's devices, compiler and limits", Command::kInfo);
  }

  void parse(const std::vector<std::string>& arguments) {
    try {
      app_.parse(std::vector(arguments.rbegin(), arguments.rend()));
      if (!version_ && app_.get_subcommands().empty()) {
        throw CLI::RequiredError("a command (serve, ops, run, bench, compile, cache or info)");
      }
    } catch (const CLI::CallForHelp&) {
      out_.command = Command::kHelp;
    } catch (const CLI::ParseError& error) {
      throw explain(error);
    }
    if (version_) {
      out_.command = Command::kVersion;
    }
    out_.help = app_.help();
  }

 private:
  CLI::App& command(CLI::App& parent, const char* name, const char* summary, Command which) {
    CLI::App& app = *parent.add_subcommand(name, summary);
    app.group("Commands")->footer("");
    app.preparse_callback([this, which](size_t) { out_.command = which; });
    add_shared(app);
    return app;
  }

  // An option whose text needs parsing. Errors name the option.
  static CLI::Option* parsed(CLI::App& app, const char* name, const char* kind, const char* help,
                             const std::function<void(const std::string&)>& take) {
    const auto checked = [name, take](const std::string& text) {
      try {
        take(text);
      } catch (const client::Error& error) {
        throw client::about(name, error);
      }
    };
    return app.add_option_function<std::string>(name, checked, help)->type_name(kind);
  }

  // One value each time it is given, so that it cannot swallow the words after it.
  static void repeatable(CLI::App& app, const char* name, const char* kind, const char* help,
                         std::vector<std::string>& values) {
    app.add_option(name, values, help)->type_name(kind)->allow_extra_args(false);
  }

  void add_shared(CLI::App& app) {
    for (CLI::Option* option : {
             app.add_flag("--json", out_.json, "Print one JSON object"),
             app.add_option("--server", out_.server,
                            "HOST:PORT or unix:PATH; without it, a private server [KILN_SERVER]")
                 ->type_name("ADDR"),
             app.add_option("--device", out_.device, "auto, cpu or cuda:N [KILN_DEVICE]")
                 ->type_name("DEVICE"),
             app.add_option("--cache-dir", out_.cache_dir,
                            "The private server's cache [KILN_CACHE_DIR]")
                 ->type_name("DIR"),
             parsed(app, "--timeout", "TIME", "Give up on a request after this long, such as 30s",
                    [this](const auto& text) { out_.timeout = parse_duration(text); }),
         }) {
      option->group("Common options");
    }
  }

  void add_call(CLI::App& app, const char* target_help) {
    app.footer(kValueForms);
    app.add_option("TARGET", out_.target, target_help)->type_name("")->required();
    app.add_option("NAME=VALUE", out_.words, "Inputs, attributes and tunables")->type_name("");
    repeatable(app, "--output", "NAME", "Also compute this auxiliary output", out_.extra_outputs);
    parsed(app, "--seed", "N", "Varies the generated inputs (default 0)",
           [this](const auto& text) { out_.seed = parse_count(text, 0, UINT64_MAX); });
    app.add_flag("--require-gpu", out_.require_gpu, "Fail rather than use the emulator");
  }

  void add_run() {
    CLI::App& run = command(app_, "run", "Run an op and show or save its outputs", Command::kRun);
    add_call(run, "The op's name");
    parsed(run, "-o", "DIR", "Write each output to DIR/NAME.npy (bfloat16: .safetensors)",
           [this](const auto& text) { out_.output_dir = text; });
  }

  void add_bench() {
    CLI::App& bench = command(app_, "bench", "Time an op's kernels", Command::kBench);
    add_call(bench, "The op's name");
    parsed(bench, "--samples", "N", "How many runs to time (default: the server chooses)",
           [this](const auto& text) { out_.bench.samples = parse_count(text, 1, kMostSamples); });
    bench.add_flag("--warm-l2", out_.bench.warm_l2, "Do not flush L2 between runs");
  }

  void add_compile() {
    CLI::App& compile =
        command(app_, "compile", "Compile a CUDA file or an op; needs no GPU", Command::kCompile);
    repeatable(compile, "-D", "NAME=VALUE", "Define a macro, overriding the source", out_.defines);
    repeatable(compile, "-I", "DIR", "Also look for headers here", out_.include_dirs);
    repeatable(compile, "--kernel", "NAME", "Instantiate a template, such as 'scale<float>'",
               out_.kernels);
    repeatable(compile, "--option", "OPT", "Pass an option to NVRTC", out_.compiler_options);
    compile.add_option("--arch", out_.compile.arch, "The target (default: the GPU's, else sm_90)")
        ->type_name("ARCH");
    compile.add_flag("--source", out_.compile.want_source, "Print the generated source");
    compile.add_flag("--ptx", out_.compile.want_ptx, "Print the PTX");
    parsed(compile, "--cubin", "FILE", "Write the cubin", [this](const auto& text) {
      out_.cubin_file = text;
      out_.compile.want_cubin = true;
    });
    add_call(compile, "A CUDA source file, or an op's name");
  }

  void add_cache() {
    CLI::App& cache = command(app_, "cache", "Inspect or trim the cache of compiled kernels",
                              Command::kCacheStats);
    command(cache, "stats", "Show what it holds (the default)", Command::kCacheStats);
    CLI::App& prune =
        command(cache, "prune", "Remove the least recently used kernels", Command::kCachePrune);
    parsed(prune, "--max-size", "SIZE", "Leave at most this much, such as 500M",
           [this](const auto& text) { out_.prune.max_bytes = parse_size(text); });
    parsed(prune, "--older-than", "TIME", "Remove those unused for this long, such as 30d",
           [this](const auto& text) { out_.prune.max_age = parse_duration(text); });
    command(cache, "clear", "Remove every compiled kernel", Command::kCacheClear);
  }

  // CLI11 lists the words it could not place, and we add the nearest that it could have.
  client::Error explain(const CLI::ParseError& error) {
    CLI::App* app = &app_;
    std::string path = "kiln";
    while (app->remaining().empty() && !app->get_subcommands().empty()) {
      app = app->get_subcommands().front();
      path += " " + app->get_name();
    }
    const std::vector<std::string> unplaced = app->remaining();
    const std::string word = unplaced.empty() ? "" : unplaced.front();
    std::vector<std::string> known;
    if (word.starts_with('-')) {
      for (const CLI::Option* option : app->get_options()) {
        if (option->nonpositional()) {
          known.push_back(option->get_name());
        }
      }
      return client::unknown_name(path + " has no option", word.substr(0, word.find('=')), known);
    }
    for (const CLI::App* subcommand : app->get_subcommands({})) {
      known.push_back(subcommand->get_name());
    }
    if (!word.empty() && !known.empty()) {
      return client::unknown_name(path + " has no command", word, known);
    }
    return bad_input("{}; see '{} --help'", error.what(), path);
  }

  Invocation& out_;
  CLI::App app_{"Kiln specialises, compiles, caches and runs CUDA kernels.", "kiln"};
  bool version_ = false;
};

}  // namespace

Invocation parse_invocation(const std::vector<std::string>& arguments,
                            const Environment& environment) {
  if (!arguments.empty() && arguments.front() == "serve") {
    return {.command = Command::kServe, .words = {arguments.begin() + 1, arguments.end()}};
  }
  Invocation invocation = {.server = environment.server, .device = environment.device};
  Grammar(invocation).parse(arguments);
  check_device(invocation.device);
  return invocation;
}

}  // namespace kiln::cli
