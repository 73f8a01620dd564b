// Times Kiln's transports beside bare gRPC and a pinned copy. KILN_DEVICE chooses the device.
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <functional>
#include <numeric>
#include <random>

#include "bench/transport/bare_grpc.h"
#include "jit/cuda/cuda_backend.h"
#include "tests/integration/test_server.h"

namespace kiln::bench {
namespace {

using client::Call;
using client::Resident;
using client::Seconds;
using client::SharedArray;
using client::Tensor;
using client::Workspace;
using Action = std::function<void()>;
using Clock = std::chrono::steady_clock;

constexpr int64_t kRows = 128;
constexpr int64_t kColumns = 512;
constexpr size_t kInlineBytes = 3 * kRows * kColumns * sizeof(float);
constexpr int64_t kLargeBytes = 256 << 20;
constexpr int kRounds = 5;
constexpr Seconds kTurn{0.15};

double median(std::vector<double> samples) {
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

// Median seconds for each action. They take turns, so that a change in the machine's load or clock
// falls on all alike.
std::vector<double> medians(const std::vector<Action>& actions) {
  std::vector<std::vector<double>> samples(actions.size());
  for (int round = 0; round < kRounds; ++round) {
    for (size_t i = 0; i < actions.size(); ++i) {
      if (round == 0) {
        actions[i]();
      }
      for (const auto turn = Clock::now(); Clock::now() - turn < kTurn;) {
        const auto start = Clock::now();
        actions[i]();
        samples[i].push_back(Seconds(Clock::now() - start).count());
      }
    }
  }
  std::vector<double> middles(samples.size());
  std::ranges::transform(samples, middles.begin(), median);
  return middles;
}

void print_row(std::string_view what, std::string_view kiln, std::string_view peer,
               std::string_view peer_figure, std::string_view ratio, std::string_view target) {
  fmt::print("{:<36}{:>11}  {:<19}{:>11}{:>7}  {}\n", what, kiln, peer, peer_figure, ratio, target);
  std::fflush(stdout);
}

void print_detail(std::string_view what, std::string_view kiln) {
  fmt::print("  {:<34}{:>11}\n", what, kiln);
}

std::string microseconds(double seconds) { return fmt::format("{:.1f} us", seconds * 1e6); }

void print_times(std::string_view what, std::string_view peer, const std::vector<double>& times,
                 double target) {
  print_row(what, microseconds(times[0]), peer, microseconds(times[1]),
            fmt::format("{:.2f}", times[0] / times[1]), fmt::format("at most {}", target));
}

std::string rate(double seconds) { return fmt::format("{:.2f} GB/s", kLargeBytes / seconds / 1e9); }

void print_rates(std::string_view what, std::string_view peer, const std::vector<double>& times,
                 double target) {
  print_row(what, rate(times[0]), peer, rate(times[1]), fmt::format("{:.2f}", times[1] / times[0]),
            fmt::format("at least {}", target));
}

void require(bool holds, const std::string& what) {
  if (!holds) {
    throw std::runtime_error(what + " is wrong");
  }
}

void require_holds(const Resident& resident, const Tensor& sent, const std::string& what) {
  const Tensor back = resident.download();
  require(std::memcmp(back.bytes().data(), sent.bytes().data(), kLargeBytes) == 0, what);
}

Tensor uniform(float low, float high, unsigned seed) {
  std::mt19937 bits(seed);
  std::vector<float> values(kRows * kColumns);
  std::ranges::generate(values, [&] { return std::uniform_real_distribution(low, high)(bits); });
  return Tensor::from_vector({kRows, kColumns}, std::move(values));
}

Call loss_of(const client::Input& input, const client::Input& target, const client::Input& var) {
  return Call("gaussian_nll_loss").input("input", input).input("target", target).input("var", var);
}

void time_calls(const client::Client& kiln, BareClient& bare) {
  const Tensor input = uniform(-2, 2, 1);
  const Tensor target = uniform(-2, 2, 2);
  const Tensor var = uniform(0.5, 2, 3);
  double expected = 0;
  for (size_t i = 0; i < input.size(); ++i) {
    const double error = input.at(i) - target.at(i);
    expected += (std::log(var.at(i)) + error * error / var.at(i)) / (2 * kRows * kColumns);
  }
  const auto checked = [expected](const client::RunResult& result) {
    require(std::abs(result.output().at(0) - expected) < 1e-5 * expected, "the loss");
  };

  const Workspace workspace = kiln.open_workspace();
  const Call resident =
      loss_of(workspace.upload(input), workspace.upload(target), workspace.upload(var));
  const Call carried = loss_of(input, target, var);
  checked(kiln.run(carried));
  checked(workspace.run(resident));
  const Resident one = workspace.upload(client::Literal{1});
  const Call least = loss_of(one, one, one);
  require(workspace.run(least).output().at(0) == 0, "the loss of one element");

  std::vector<double> kernel_us;
  const Action on_resident = [&] { kernel_us.push_back(workspace.run(resident).report.kernel_us); };
  const auto times = medians({on_resident, [&] { bare.ping(); }, [&] { workspace.run(least); }});
  print_times("Call on resident tensors, 128x512", "bare stream ping", times, 2);
  print_detail("its kernel", microseconds(median(kernel_us) / 1e6));
  print_detail("the call on one element", microseconds(times[2]));
  print_times("Call with 786 kB inline", "bare unary call",
              medians({[&] { kiln.run(carried); }, [&] { bare.call(); }}), 1.4);
}

// Each upload makes its tensor and frees it, as a user's would.
void time_upload(std::string_view what, const client::Client& kiln, BareClient& bare,
                 const Tensor& large) {
  const Workspace workspace = kiln.open_workspace({.shared_memory = false});
  const Resident kept = workspace.upload(large);
  require_holds(kept, large, "the upload");
  const auto times = medians({[&] { workspace.upload(large); }, [&] { bare.upload(large.bytes()); },
                              [&] { kept.write(large); }});
  print_rates(what, "bare 1 MiB chunks", times, 0.9);
  print_detail("into a tensor that exists", rate(times[2]));
}

void time_shared_memory(const client::Client& kiln, const Tensor& large) {
  const Workspace workspace = kiln.open_workspace();
  const SharedArray array = workspace.shared_array(large.dtype(), large.shape());
  require(array.is_shared(), "the sharing of memory");
  std::memcpy(array.bytes().data(), large.bytes().data(), kLargeBytes);
  require_holds(workspace.upload(array), large, "the shared array");
  require_holds(workspace.upload(large), large, "the staged upload");
  const Action shared = [&] { workspace.upload(array); };

  constexpr std::string_view kWhat = "Array in shared memory";
  if (workspace.device().emulated) {
    print_row(kWhat, rate(medians({shared})[0]), "pinned copy", "skipped", "", "needs a GPU");
  } else {
    const std::string& id = workspace.device().id;
    const auto gpu = make_cuda_backend(std::stoi(id.substr(id.find(':') + 1)));
    std::vector<std::byte> host(large.bytes().begin(), large.bytes().end());
    const auto pin = gpu->pin(host);
    const auto stream = gpu->make_stream();
    const DeviceAddress address = stream->allocate(kLargeBytes);
    const Action pinned = [&] {
      stream->write(address, host);
      stream->wait();
    };
    print_rates(kWhat, "pinned copy", medians({shared, pinned}), 0.8);
    stream->release(address);
  }
  print_detail("an ordinary array, through staging",
               rate(medians({[&] { workspace.upload(large); }})[0]));
}

void time_all() {
  const ScratchFolder folder;
  const std::string bare_socket = "unix:" + folder.path("bare");
  const BareServer bare_server(bare_socket);
  BareClient bare_tcp(bare_server.tcp_address(), kInlineBytes);
  BareClient bare_unix(bare_socket, kInlineBytes);
  const client::TestServer tcp;
  const client::TestServer local({"--listen", "unix:" + folder.path("kiln")});

  std::vector<uint32_t> counting(kLargeBytes / 4);
  std::iota(counting.begin(), counting.end(), 1);
  const Tensor large = Tensor::from_vector({kLargeBytes / 4}, std::move(counting));

  fmt::print("On {}. Medians; calls go over loopback TCP, and uploads are {} MiB.\n\n",
             tcp.device().device.name, kLargeBytes >> 20);
  print_row("", "Kiln", "Peer", "", "Ratio", "Target");
  time_calls(tcp.client(), bare_tcp);
  time_upload("Large upload, TCP", tcp.client(), bare_tcp, large);
  time_upload("Large upload, Unix socket", local.client(), bare_unix, large);
  time_shared_memory(local.client(), large);
}

}  // namespace
}  // namespace kiln::bench

int main() {
  try {
    kiln::bench::time_all();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "kiln-transport-bench: %s\n", error.what());
    return 1;
  }
}
