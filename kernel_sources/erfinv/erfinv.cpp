// Plans erfinv.cu.

#include "kernel_sources/common/elementwise.h"
#include "kernel_sources/common/operands.h"
#include "kernel_sources/op.h"

namespace kiln {
namespace {

class Erfinv final : public Op {
 public:
  Erfinv()
      : Op("erfinv/erfinv.cu",
           {.name = "erfinv",
            .summary = "The inverse of the error function, element by element.",
            .details = "Zero keeps its sign, -1 and 1 give -inf and inf, and anything beyond them "
                       "gives NaN.\nIntegers and booleans give float32.",
            .inputs = {{"input", "Any shape and dtype."}},
            .outputs = {{"output", "The shape of input."}},
            .tunables = map_tunables()}) {}

  Plan plan(const Call& call, const DeviceFacts& device) const override {
    const TensorSpec& input = call.inputs.at("input");
    Plan plan;
    plan_elementwise(plan,
                     {.source = source(),
                      .kernel = "erfinv_forward",
                      .shape = input.shape,
                      .dtype = is_float(input.dtype) ? input.dtype : DType::kFloat32,
                      .operands = {{"INPUT", add_input(plan, call, "input"), input.shape}}},
                     call, device);
    return plan;
  }
};

}  // namespace

void add_erfinv(OpList& ops) { ops.push_back(std::make_unique<Erfinv>()); }

}  // namespace kiln
