// Reads and writes tensors in the files that people keep them in.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "kiln/tensor.h"

namespace kiln::client {

// Reads from a .npy, .npz or .safetensors file, told apart by content. `key` may be left out when
// the file holds one tensor. Fortran order and big-endian bytes are converted.
Tensor read_tensor(const std::filesystem::path& path, const std::string& key = "");

// The same, but a large tensor that needs no converting views the file and takes no memory of its
// own. The file must not change while the Tensor lasts: if it shrinks, reading raises SIGBUS.
Tensor map_tensor(const std::filesystem::path& path, const std::string& key = "");

// Every tensor in such a file. That of a .npy file has the key "".
std::map<std::string, Tensor> read_tensors(const std::filesystem::path& path);

// The writers replace the file in one step: if they throw, it is as it was.

// Throws for bfloat16, which the format cannot name.
void write_npy(const std::filesystem::path& path, const Tensor& tensor);
void write_safetensors(const std::filesystem::path& path,
                       const std::map<std::string, Tensor>& tensors);

}  // namespace kiln::client
