// Reads one .npy array from a file or from a member of an archive.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "kiln/tensor.h"

namespace kiln::client {

// Fills its argument with the next bytes, or throws.
using ReadNext = std::function<void(std::span<std::byte>)>;

// `size` is how many bytes `read_next` has to give.
Tensor read_npy(const ReadNext& read_next, uint64_t size);

}  // namespace kiln::client
