// Chains two ops on a tensor that stays on the device. Usage: chain [SERVER_ADDRESS]
#include <kiln/client.h>

#include <iostream>
#include <vector>

using namespace kiln::client;

int main(int argc, char** argv) {
  try {
    const Client client = argc > 1 ? Client::connect(argv[1]) : Client::start_private();
    const Workspace workspace = client.open_workspace();
    std::cout << "on " << workspace.device().name << '\n';

    const Resident x =
        workspace.upload(Tensor::from_vector({128, 512}, std::vector<float>(128 * 512, 0.5F)));
    const Resident y = workspace.run_resident(Call("erfinv").input("input", x)).output();
    const RunResult loss = workspace.run(Call("gaussian_nll_loss")
                                             .input("input", y)
                                             .input("target", Generated{.shape = y.shape()})
                                             .input("var", Literal{1.0}));

    std::cout << "erfinv(0.5) = " << y.download().at(0) << '\n';
    std::cout << "loss = " << loss.output().at(0) << '\n';
  } catch (const Error& error) {
    std::cerr << code_name(error.code()) << ": " << error.what() << '\n';
    return 1;
  }
}
