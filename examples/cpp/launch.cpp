// Prepares a loss once, and launches it on this program's own stream and memory. It needs a GPU,
// and the server does not. Usage: launch [SERVER_ADDRESS | FOLDER]
//
// With a folder it needs no server at all. Make one with:
//   kiln export gaussian_nll_loss input=ones:65536 target=ones:65536 var=ones:65536 -o FOLDER
#include <cuda_runtime_api.h>
#include <kiln/launcher.h>

#include <iostream>
#include <vector>

using namespace kiln::client;

namespace {

constexpr int64_t kCount = 1 << 16;

void require(cudaError_t result) {
  if (result != cudaSuccess) {
    throw std::runtime_error(cudaGetErrorString(result));
  }
}

std::shared_ptr<void> on_gpu(size_t bytes) {
  void* memory = nullptr;
  require(cudaMalloc(&memory, bytes));
  return {memory, cudaFree};
}

std::shared_ptr<void> filled_with(float value) {
  const std::vector<float> values(kCount, value);
  std::shared_ptr<void> memory = on_gpu(kCount * sizeof(float));
  require(cudaMemcpy(memory.get(), values.data(), kCount * sizeof(float), cudaMemcpyHostToDevice));
  return memory;
}

Prepared prepared_by(const Client& client, const Launcher& launcher) {
  const Placeholder vector{DType::kFloat32, {kCount}};
  return launcher.prepare(client, Call("gaussian_nll_loss")
                                      .input("input", vector)
                                      .input("target", vector)
                                      .input("var", vector));
}

void run(const std::string& from) {
  const Launcher launcher;
  const Prepared loss =
      std::filesystem::is_directory(from)
          ? launcher.load(from)
          : prepared_by(from.empty() ? Client::start_private() : Client::connect(from), launcher);

  const auto input = filled_with(1);
  const auto target = filled_with(0);
  const auto output = on_gpu(sizeof(float));
  const auto scratch = on_gpu(loss.scratch_bytes());
  for (const float variance : {2.0F, -1.0F}) {
    const auto var = filled_with(variance);
    loss.launch(cudaStreamPerThread,
                {.inputs = {{"input", input.get()}, {"target", target.get()}, {"var", var.get()}},
                 .outputs = {{"output", output.get()}},
                 .scratch = scratch.get()});
    float result = 0;
    require(cudaMemcpy(&result, output.get(), sizeof result, cudaMemcpyDeviceToHost));
    std::cout << "var " << variance << ": loss = " << result << '\n';
  }
  try {
    launcher.check();
  } catch (const Error& error) {
    std::cout << reason_name(error.reason()) << ": " << error.what() << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    run(argc > 1 ? argv[1] : "");
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
