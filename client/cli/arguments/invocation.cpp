#include "client/cli/arguments/invocation.h"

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
  kiln tune scale.toml --budget 30s --report scale.html
  kiln compile scale.cu -D BLOCK=256
  kiln run scale.toml x=x.npy --expect y=y.npy

'kiln COMMAND --help' lists a command's options.)";

constexpr const char* kValueForms = R"(
A tensor's VALUE is one of:
  a file        x.npy   batch.npz:key   w.safetensors:key
  a generator   randn:128x512   rand:8x8:f16:0.1..2   also zeros, ones, randint
  a literal     2.0   0.1,0.5   '[[1,2],[3,4]]:int32'
An attribute's or a tunable's is plain: full=true. 'kiln ops NAME' lists an op's names.
A job file's names are its buffers, sizes and tuning parameters.)";

bool is_uuid(std::string text) {
  text.erase(0, text.starts_with("GPU-") || text.starts_with("MIG-") ? 4 : 0);
  std::erase(text, '-');
  return text.size() == 32 && text.find_first_not_of("0123456789abcdefABCDEF") == std::string::npos;
}

void check_device(const std::string& device) {
  const size_t colon = device.find(':');
  const std::string kind = device.substr(0, colon);
  const bool named = (kind == "cpu" || kind == "cuda") &&
                     (colon == std::string::npos || device.starts_with("cpu:sm_") ||
                      parse_number<uint16_t>(device.substr(colon + 1)));
  if (!device.empty() && device != "auto" && !named && !is_uuid(device)) {
    throw bad_input(
        "there is no device '{}'; --device and KILN_DEVICE take auto, cpu or cuda:N, "
        "such as cuda:0, or a GPU's UUID",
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
    add_tune();
    add_winners();
    add_compile();
    add_export();
    add_cache();
    command(app_, "info", "Show the server's devices, compiler and limits", Command::kInfo);
  }

  void parse(const std::vector<std::string>& arguments) {
    try {
      app_.parse(std::vector(arguments.rbegin(), arguments.rend()));
      if (!version_ && app_.get_subcommands().empty()) {
        throw CLI::RequiredError(
            "a command (serve, ops, run, bench, tune, winners, compile, export, cache or info)");
      }
    } catch (const CLI::CallForHelp&) {
      out_.command = Command::kHelp;
    } catch (const CLI::ParseError& error) {
      throw explain(error);
    }
    if (version_) {
      out_.command = Command::kVersion;
    }
    const auto& [ids, all_winners, all_trials] = out_.forget;
    if (out_.command == Command::kWinnersForget && ids.empty() && !all_winners && !all_trials) {
      throw bad_input("say what to forget: ids from 'kiln winners', --all, or --trials");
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
  static CLI::Option* repeatable(CLI::App& app, const char* name, const char* kind,
                                 const char* help, std::vector<std::string>& values) {
    return app.add_option(name, values, help)->type_name(kind)->allow_extra_args(false);
  }

  // An unset shell variable must not pass for leaving the option out.
  static CLI::Option* named(CLI::App& app, const char* name, const char* kind, const char* help,
                            std::string& value) {
    return parsed(app, name, kind, help, [&value](const std::string& text) {
      value = text.empty() ? throw bad_input("the name is empty") : text;
    });
  }

  void add_shared(CLI::App& app) {
    for (CLI::Option* option : {
             app.add_flag("--json", out_.json, "Print one JSON object"),
             app.add_option(
                    "--server", out_.server,
                    "[tls://]HOST:PORT or unix:PATH; without it, a private server [KILN_SERVER]")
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
    add_connection(app);
  }

  void add_connection(CLI::App& app) {
    client::ConnectOptions& connect = out_.connect;
    for (CLI::Option* option : {
             named(app, "--token-file", "FILE", "Holds the bearer token [KILN_TOKEN_FILE]",
                   connect.token_file),
             parsed(app, "--token", "TOKEN", "The token itself, which ps shows [KILN_TOKEN]",
                    [&connect](const std::string& text) {
                      connect.token = text.empty() ? throw bad_input("it is empty") : text;
                    }),
             named(app, "--tls-ca", "FILE", "Use TLS, trusting these authorities [KILN_TLS_CA]",
                   connect.tls_ca),
             named(app, "--tls-cert", "FILE", "A certificate for mutual TLS [KILN_TLS_CERT]",
                   connect.tls_cert),
             named(app, "--tls-key", "FILE", "Its private key [KILN_TLS_KEY]", connect.tls_key),
             named(app, "--tls-server-name", "NAME",
                   "The name in the server's certificate [KILN_TLS_SERVER_NAME]",
                   connect.tls_server_name),
             app.add_flag_callback(
                 "--allow-insecure-token", [&connect] { connect.allow_insecure_token = true; },
                 "Send the token in clear beyond loopback [KILN_ALLOW_INSECURE_TOKEN]"),
             parsed(app, "--retries", "N",
                    "Repeats of a call whose server is lost or busy (default 8) [KILN_RETRIES]",
                    [&connect](const auto& text) { connect.retries = parse_count(text, 0, 1000); }),
         }) {
      option->group("Connection");
    }
  }

  void add_call(CLI::App& app, const char* target_help) {
    app.footer(kValueForms);
    app.add_option("TARGET", out_.target, target_help)->type_name("")->required();
    app.add_option("NAME=VALUE", out_.words, "Inputs, attributes and tunables")->type_name("");
    repeatable(app, "--output", "NAME", "Also compute this auxiliary output", out_.extra_outputs);
    parsed(app, "--seed", "N", "Varies the generated inputs (default 0)",
           [this](const auto& text) { out_.seed = parse_count(text, 0, UINT64_MAX); });
    if (app.get_name() != "tune") {
      app.add_flag("--untuned", out_.untuned, "Use the defaults even if tuning found a winner");
    }
    app.add_flag("--require-gpu", out_.require_gpu, "Fail rather than use the emulator");
    repeatable(app, "-D", "NAME=VALUE", "Define a macro, overriding the file's", out_.defines);
    repeatable(app, "-I", "DIR", "Also look for a file's headers here", out_.include_dirs);
    repeatable(app, "--option", "OPT", "Pass an option to NVRTC, for a file",
               out_.compiler_options);
  }

  void add_checks(CLI::App& app) {
    ExpectFlags& expect = out_.expect;
    for (CLI::Option* option : {
             repeatable(app, "--expect", "[OUTPUT=]VALUE", "Compare an output with this tensor",
                        expect.outputs),
             named(app, "--expect-op", "OP", "Compare with this op on the same inputs", expect.op),
             repeatable(app, "--expect-input", "INPUT=NAME", "Give that op's INPUT the tensor NAME",
                        expect.op_inputs),
             repeatable(app, "--expect-attribute", "NAME=VALUE", "Set an attribute of that op",
                        expect.op_attributes),
             app.add_option("--expect-output", expect.op_output,
                            "The output to compare with that op's")
                 ->type_name("OUTPUT"),
             parsed(app, "--rtol", "X", "Relative tolerance (default: by dtype)",
                    [&expect](const auto& text) { expect.rtol = parse_tolerance(text); }),
             parsed(app, "--atol", "X", "Absolute tolerance (default: by dtype)",
                    [&expect](const auto& text) { expect.atol = parse_tolerance(text); }),
             parsed(app, "--kernel-time", "TIME",
                    "Stop a job's kernels after this long, such as 2s",
                    [this](const auto& text) { out_.kernel_time = parse_duration(text); }),
             app.add_flag("--unchecked", out_.unchecked,
                          "Run a job without poison, guard zones or the check of inputs"),
         }) {
      option->group("Checks");
    }
  }

  void add_run() {
    CLI::App& run =
        command(app_, "run", "Run an op or a job, and show or save its outputs", Command::kRun);
    add_call(run, "An op's name, or a job file");
    add_checks(run);
    parsed(run, "-o", "DIR", "Write each output to DIR/NAME.npy (bfloat16: .safetensors)",
           [this](const auto& text) { out_.output_dir = text; });
  }

  void add_bench() {
    CLI::App& bench = command(app_, "bench", "Time the kernels of an op or a job", Command::kBench);
    add_call(bench, "An op's name, or a job file");
    add_checks(bench);
    parsed(bench, "--samples", "N", "How many runs to time (default: the server chooses)",
           [this](const auto& text) { out_.bench.samples = parse_count(text, 1, kMostSamples); });
    bench.add_flag("--warm-l2", out_.bench.warm_l2, "Do not flush L2 between runs");
    bench.add_flag("--profile", out_.bench.profile, "Also say why it is slow, from counters");
  }

  void add_tune() {
    CLI::App& tune =
        command(app_, "tune", "Find and remember the fastest right configuration", Command::kTune);
    client::TuneOptions& options = out_.tune;
    CLI::Option* budget =
        parsed(tune, "--budget", "TIME", "Start no trial after this long, such as 30s",
               [&options](const auto& text) { options.budget = parse_duration(text); });
    CLI::Option* trials = parsed(
        tune, "--trials", "N", "Try at most this many configurations",
        [&options](const auto& text) { options.max_trials = parse_count(text, 1, UINT32_MAX); });
    tune.add_flag("--exhaustive", options.exhaustive, "Try them all, however many")
        ->excludes(budget, trials);
    parsed(tune, "--search-seed", "N", "Varies the order of a search (default 0)",
           [&options](const auto& text) { options.seed = parse_count(text, 0, UINT64_MAX); });
    repeatable(tune, "--at", "'NAME=VALUE...'", "Tune at each of these sizes, sharing the budget",
               out_.sizes);
    tune.add_flag("--fresh", options.fresh, "Time even the trials that are remembered");
    tune.add_flag("--warm-l2", options.warm_l2, "Do not flush L2 between runs");
    named(tune, "--report", "FILE", "Write a web page about the sweep", out_.report_file);
    named(tune, "--csv", "FILE", "Write a row for each trial", out_.csv_file);
    add_call(tune, "An op's name, or a job file");
    add_checks(tune);
    tune.footer(std::string(kValueForms) + "\nA tunable that is given a value is held at it.");
  }

  void add_winners() {
    constexpr const char* kProgram = "Only those of this op, source or job file";
    CLI::App& winners = command(app_, "winners", "List, move, share or forget what tuning found",
                                Command::kWinnersList);
    CLI::App& list =
        command(winners, "list", "List the winners (the default)", Command::kWinnersList);
    named(list, "PROGRAM", "", kProgram, out_.target);
    CLI::App& save =
        command(winners, "export", "Write the winners as JSON", Command::kWinnersExport);
    named(save, "FILE", "", "Where to (default: standard output)", out_.winners_file);
    named(save, "--program", "PROGRAM", kProgram, out_.target);
    CLI::App& load = command(winners, "import", "Add exported winners", Command::kWinnersImport);
    named(load, "FILE", "", "The export, or - for standard input", out_.winners_file)->required();
    command(winners, "share", "Let every caller use these winners; for an admin",
            Command::kWinnersShare)
        .add_option("ID", out_.shared_ids, "Winners, as 'kiln winners' names them")
        ->type_name("")
        ->required();
    CLI::App& forget =
        command(winners, "forget", "Remove winners or trials", Command::kWinnersForget);
    forget.add_option("ID", out_.forget.ids, "Winners, as 'kiln winners' names them")
        ->type_name("");
    forget.add_flag("--all", out_.forget.all_winners, "All of your own; for an admin, everyone's");
    forget.add_flag("--trials", out_.forget.all_trials, "Every remembered trial");
  }

  void add_compile() {
    CLI::App& compile = command(
        app_, "compile", "Compile a CUDA file, a job or an op; needs no GPU", Command::kCompile);
    repeatable(compile, "--kernel", "NAME", "Instantiate a template, such as 'scale<float>'",
               out_.kernels);
    compile.add_option("--arch", out_.compile.arch, "The target (default: the GPU's, else sm_90)")
        ->type_name("ARCH");
    compile.add_flag("--source", out_.compile.want_source, "Print the generated source");
    compile.add_flag("--ptx", out_.compile.want_ptx, "Print the PTX");
    parsed(compile, "--cubin", "FILE", "Write the cubin", [this](const auto& text) {
      out_.cubin_file = text;
      out_.compile.want_cubin = true;
    });
    add_call(compile, "A CUDA source file, a job file (.toml), or an op's name");
  }

  void add_export() {
    CLI::App& app =
        command(app_, "export", "Write a tuned op or job as files that run with no server",
                Command::kExport);
    parsed(app, "-o", "DIR", "The folder to write", [this](const std::string& text) {
      out_.output_dir = text.empty() ? throw bad_input("the name is empty") : text;
    })->required();
    repeatable(app, "--arch", "ARCH", "A target (default: the GPU's, else sm_90)", out_.archs)
        ->delimiter(',');
    add_call(app, "An op's name, or a job file");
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
  CLI::App app_{"Kiln specialises, compiles, caches, tunes and runs CUDA kernels.", "kiln"};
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
