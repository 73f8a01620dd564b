#include "jit/store/jit.h"

#include <algorithm>
#include <future>

#include "jit/compile/specialise.h"

namespace kiln {

Jit::Jit(Store& store, CompilerPool& compilers)
    : store_(store),
      compilers_(compilers),
      identity_{nvrtc_build(compilers.toolkit()), headers_digest(compilers.toolkit().headers)} {}

Fetched Jit::fetch(const Specialisation& specialisation, const std::string& arch,
                   const Cancellation& cancellation, Urgency urgency) {
  return store_.fetch(
      image_key(specialisation, arch, identity()),
      [&] { return compilers_.compile(specialise(specialisation, arch), cancellation, urgency); },
      cancellation);
}

std::vector<Fetched> Jit::recall(const Plan& plan, const std::string& arch) {
  std::vector<Fetched> fetched(plan.specialisations.size());
  for (size_t i = 0; i < fetched.size(); ++i) {
    const Digest key = image_key(plan.specialisations[i], arch, identity());
    fetched[i].image = is_warm_ && warmed_->key == key ? warmed_ : store_.recall(key);
  }
  return fetched;
}

std::vector<Fetched> Jit::fetch(const Plan& plan, const std::string& arch,
                                const Cancellation& cancellation, Urgency urgency) {
  const auto start = urgency == Urgency::kCall ? std::launch::async : std::launch::deferred;
  std::vector<Fetched> fetched = recall(plan, arch);
  std::vector<std::future<void>> misses;
  for (size_t i = 0; i < fetched.size(); ++i) {
    if (!fetched[i].image) {
      misses.push_back(std::async(start, [&, i] {
        fetched[i] = fetch(plan.specialisations[i], arch, cancellation, urgency);
      }));
    }
  }
  for (std::future<void>& miss : misses) {
    miss.get();
  }
  return fetched;
}

ImagePtr Jit::warm_up(const Specialisation& specialisation, const std::string& arch,
                      const Cancellation& cancellation) {
  Image image = compilers_.compile(specialise(specialisation, arch), cancellation);
  image.key = image_key(specialisation, arch, identity());
  warmed_ = std::make_shared<const Image>(std::move(image));
  is_warm_ = true;
  return warmed_;
}

std::vector<ImagePtr> images_of(const std::vector<Fetched>& fetched) {
  std::vector<ImagePtr> images(fetched.size());
  std::ranges::transform(fetched, images.begin(), &Fetched::image);
  return images;
}

}  // namespace kiln
