// The base of the built-in ops.
#pragma once

#include <memory>
#include <vector>

#include "jit/core/program.h"
#include "kernel_sources/embedded.h"

namespace kiln {

class Op : public Program {
 public:
  const Signature& signature() const final { return signature_; }

 protected:
  // `path` is that of its .cu file within kernel_sources/.
  Op(std::string_view path, Signature signature)
      : source_(embedded_source(path)), signature_(std::move(signature)) {}

  const SourcePtr& source() const { return source_; }

 private:
  SourcePtr source_;
  Signature signature_;
};

using OpList = std::vector<std::unique_ptr<const Program>>;

}  // namespace kiln
