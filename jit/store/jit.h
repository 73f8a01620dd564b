// Turns specialisations into images: from the Store if it has them, else through the compilers.
#pragma once

#include "jit/compile/pool/compiler_pool.h"
#include "jit/core/plan.h"
#include "jit/store/image_key.h"
#include "jit/store/store.h"

namespace kiln {

class Jit {
 public:
  Jit(Store& store, CompilerPool& compilers);

  Fetched fetch(const Specialisation& specialisation, const std::string& arch,
                const Cancellation& cancellation, Urgency urgency = Urgency::kCall);

  // One for each of the plan's specialisations, in order. A call's are compiled side by side.
  std::vector<Fetched> fetch(const Plan& plan, const std::string& arch,
                             const Cancellation& cancellation, Urgency urgency = Urgency::kCall);

  // The same, with no image for those that are not in memory.
  std::vector<Fetched> recall(const Plan& plan, const std::string& arch);

  // Pays now for NVRTC's first compile in a process, which takes several times a later one. The
  // image is kept outside the Store, for plans that need it. Call it once at most.
  ImagePtr warm_up(const Specialisation& specialisation, const std::string& arch,
                   const Cancellation& cancellation);

  const CompilerIdentity& identity() const { return identity_; }

 private:
  Store& store_;
  CompilerPool& compilers_;
  CompilerIdentity identity_;
  // Not an atomic shared_ptr, whose load in GCC 12 does not order itself before a later store.
  std::atomic<bool> is_warm_ = false;
  ImagePtr warmed_;  // set once, before that
};

std::vector<ImagePtr> images_of(const std::vector<Fetched>& fetched);

}  // namespace kiln
