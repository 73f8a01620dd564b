// The messages of plan.proto, and the server's own types for them.
#pragma once

#include "jit/core/device_facts.h"
#include "jit/core/image.h"
#include "jit/core/plan.h"
#include "kiln/v1/plan.pb.h"

namespace kiln {

// Throws for facts that no GPU has.
DeviceFacts read_card(const v1::Card& card);
// What to plan for when there is no such GPU at hand: an H100, but for its architecture.
DeviceFacts imagined_gpu(const std::string& arch);

// `plan` is linked, and has an image for each specialisation.
void write_plan(const Plan& plan, const std::vector<ImagePtr>& images, bool with_code,
                v1::LinkedPlan& message);

}  // namespace kiln
