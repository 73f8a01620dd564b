// An image on a device.
#pragma once

#include "jit/core/image.h"
#include "jit/device/backend.h"

namespace kiln {

struct LoadedImage {
  std::unique_ptr<Module> module;
  Image outline;  // only the kernels
};

using LoadedImagePtr = std::shared_ptr<const LoadedImage>;

}  // namespace kiln
