#include "jit/store/jit.h"

#include <algorithm>

#include "jit/compile/specialise.h"

namespace kiln {

Jit::Jit(Store& store, CompilerPool& compilers)
    : store_(store),
      compilers_(compilers),
      identity_(std::async(std::launch::async, [&toolkit = compilers.toolkit()] {
        return CompilerIdentity{nvrtc_build(toolkit), headers_digest(toolkit.headers)};
      })) {}

Fetched Jit::fetch(const Specialisation& specialisation, const std::string& arch,
                   const Cancellation& cancellation) {
  return store_.fetch(
      image_key(specialisation, arch, identity()),
      [&] { return compilers_.compile(specialise(specialisation, arch), cancellation); },
      cancellation);
}

std::vector<Fetched> Jit::fetch(const Plan& plan, const std::string& arch,
                                const Cancellation& cancellation) {
  std::vector<Fetched> fetched;
  fetched.reserve(plan.specialisations.size());
  for (const Specialisation& specialisation : plan.specialisations) {
    fetched.push_back(fetch(specialisation, arch, cancellation));
  }
  return fetched;
}

std::vector<ImagePtr> images_of(const std::vector<Fetched>& fetched) {
  std::vector<ImagePtr> images(fetched.size());
  std::ranges::transform(fetched, images.begin(), &Fetched::image);
  return images;
}

}  // namespace kiln
