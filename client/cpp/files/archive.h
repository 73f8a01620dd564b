// A file of tensors, whatever its format.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "client/cpp/files/input_file.h"
#include "kiln/tensor.h"

namespace kiln::client {

class Archive {
 public:
  virtual ~Archive() = default;

  virtual std::vector<std::string> keys() const = 0;
  // `key` is one of keys().
  virtual Tensor read(const std::string& key) const = 0;
  // The tensor in place, if it can be had so.
  virtual std::optional<Tensor> map(const std::string& /*key*/) const { return std::nullopt; }
};

std::unique_ptr<Archive> open_npz(const InputFile& file);
std::unique_ptr<Archive> open_safetensors(InputFile file);

// What to say of a file that torch.save wrote, in either of its formats.
Error saved_by_torch();

}  // namespace kiln::client
