#include "jit/device/lane.h"

#include <algorithm>

#include "jit/launch/linked_plan.h"

namespace kiln {
namespace {

// L2 is flushed by writing this many times its size.
constexpr uint64_t kFlushFactor = 5;
constexpr int kSampleAttempts = 3;

LinkedPlan link(const Plan& plan, const std::vector<LoadedImagePtr>& images) {
  std::vector<const Module*> modules(images.size());
  std::ranges::transform(images, modules.begin(),
                         [](const auto& image) { return &image->module(); });
  return {plan, modules, [&](const Launch& launch) -> const std::string& {
            return images.at(launch.specialisation)->symbol_of(launch.kernel);
          }};
}

}  // namespace

// One execution of a plan. Owns the memory found for it.
class Lane::Run {
  using Part = LinkedPlan::Part;

 public:
  Run(Lane& lane, const Execution& execution, const std::vector<LoadedImagePtr>& images,
      std::vector<Located> places, const Cancellation& cancellation)
      : lane_(lane),
        stream_(*lane.stream_),
        plan_(execution.plan),
        bindings_(execution.bindings),
        images_(images),
        linked_(link(plan_, images)),
        places_(std::move(places)),
        timed_(execution.timing.has_value()),
        written_in_place_(places_.size()),
        cancellation_(cancellation),
        guards_(stream_, lane.allocator_.margin) {
    for (const LoadedImagePtr& image : images) {
      if (auto lock = image->reserve_variables()) {
        reserved_.push_back(std::move(lock));
      }
    }
  }
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;

  ~Run() {
    if (finished_) {
      return;
    }
    // The caller's memory may be in use until the stream is idle.
    try {
      wipe();
      release();
      stream_.wait();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): one is already on its way.
    }
  }

  void copy_in() {
    for (size_t i = 0; i < bindings_.size(); ++i) {
      if (places_[i].address == 0 && is_scalar_result(i)) {
        places_[i].address = stream_.reach(bindings_[i].sink.data());
        written_in_place_[i] = places_[i].address != 0;
      }
      if (places_[i].address == 0) {
        places_[i] = {borrow(plan_.buffers[i].spec.bytes()), lane_.allocator_.margin > 0};
      }
      if (plan_.guarded && places_[i].has_margins) {
        guards_.arm(plan_.buffers[i], places_[i].address);
      }
      addresses_.push_back(places_[i].address);
      if (!bindings_[i].source.empty()) {
        stream_.write(places_[i].address, bindings_[i].source);
      }
    }
    for (const auto& [buffer, format] : plan_.textures) {
      textures_.push_back(
          *made_textures_.emplace_back(stream_.make_texture(addresses_.at(buffer), format)));
    }
  }

  void once() {
    enqueue(Part::kBefore);
    timed_steps(0);
  }

  void timed_steps(size_t sample) {
    stream_.mark(2 * sample);
    enqueue(Part::kSteps);
    stream_.mark(2 * sample + 1);
  }

  // The stream is held while each sample is queued, so that none includes a wait for the host.
  // False if that fails, as for more steps than the driver's queue takes.
  bool repeat(const Timing& timing, Profile& profile) {
    const uint64_t flush_bytes = kFlushFactor * lane_.facts_.l2_bytes;
    const DeviceAddress flush = timing.flush_l2 ? borrow(flush_bytes) : 0;
    // This also loads the kernels, which the driver cannot do while a stream is held.
    enqueue(Part::kBefore);
    enqueue(Part::kSteps);
    const auto flush_l2 = [&] {
      if (timing.flush_l2) {
        stream_.fill(flush, 0, flush_bytes);
      }
    };
    if (timing.profile) {
      const auto prepare = [&] {
        enqueue(Part::kBefore);
        flush_l2();
      };
      profile = stream_.profile(prepare, [&] { enqueue(Part::kSteps); });
    }
    bool gapless = true;
    for (uint32_t sample = 0; sample < timing.samples; ++sample) {
      for (int attempt = 1;; ++attempt) {
        enqueue(Part::kBefore);
        const std::shared_ptr<void> held = gapless ? stream_.hold() : nullptr;
        flush_l2();
        timed_steps(sample);
        if (!gapless || !stream_.overtook(size_t{2} * sample)) {
          break;
        }
        gapless = attempt < kSampleAttempts;
      }
    }
    return gapless;
  }

  void copy_out() {
    enqueue(Part::kAfter);
    guards_.fetch();
    const auto status = std::span(lane_.page_.status).first(plan_.checks.size());
    const auto fetch_status = [&] { stream_.read(std::as_writable_bytes(status), lane_.control_); };
    if (!status.empty() && lane_.alarm_ == 0) {
      fetch_status();
    }
    for (size_t i = 0; i < bindings_.size(); ++i) {
      if (!bindings_[i].sink.empty() && !written_in_place_[i]) {
        stream_.read(bindings_[i].sink, places_[i].address);
      }
    }
    wipe();
    stream_.wait();
    guards_.check();
    if (lane_.page_.alarm != 0) {
      fetch_status();
      stream_.wait();
    }
    for (size_t i = 0; i < status.size(); ++i) {
      if (status[i].inverted_index != 0) {
        throw bad_data(plan_.buffers.at(plan_.checks[i].buffer), plan_.checks[i].rule, status[i]);
      }
    }
    borrowed_ = lane_.spares_.keep(borrowed_);
    if (!borrowed_.empty()) {
      release();
      stream_.wait();  // Only then may the pool give the memory to another stream.
    }
    finished_ = true;
  }

 private:
  // A kernel can store such an output straight into the host's memory, which spares a copy. Not in
  // a bench, which would time the bus, nor in a job, whose outputs have guard zones.
  bool is_scalar_result(size_t i) const {
    const PlanBuffer& buffer = plan_.buffers[i];
    return !timed_ && !plan_.guarded && buffer.role == BufferRole::kOutput &&
           buffer.spec.shape.empty() && !bindings_[i].sink.empty();
  }

  DeviceAddress borrow(uint64_t bytes) {
    const std::optional<DeviceAddress> spare = lane_.spares_.take(bytes);
    borrowed_.push_back({spare ? *spare : lane_.allocator_.allocate(stream_, bytes), bytes});
    return borrowed_.back().address;
  }

  void wipe() {
    for (const auto& [address, bytes] : borrowed_) {
      lane_.allocator_.wipe(stream_, address, bytes);
    }
  }

  void release() noexcept {
    for (const Block& block : borrowed_) {
      lane_.allocator_.release(stream_, block.address);
    }
    borrowed_.clear();
  }

  void enqueue(Part part) {
    for (size_t i = 0; part == Part::kBefore && i < images_.size(); ++i) {
      images_[i]->reset_variables(stream_);
    }
    linked_.enqueue(part, stream_,
                    {addresses_, lane_.control_ + offsetof(Control, status),
                     lane_.control_ + offsetof(Control, counters), textures_},
                    cancellation_);
  }

  Lane& lane_;
  Stream& stream_;
  const Plan& plan_;
  const std::vector<Binding>& bindings_;
  const std::vector<LoadedImagePtr>& images_;
  LinkedPlan linked_;
  std::vector<Located> places_;
  std::vector<DeviceAddress> addresses_;
  std::vector<std::unique_lock<std::mutex>> reserved_;
  std::vector<std::shared_ptr<const uint64_t>> made_textures_;
  std::vector<uint64_t> textures_;
  bool timed_;
  std::vector<bool> written_in_place_;
  const Cancellation& cancellation_;
  GuardZones guards_;
  std::vector<Block> borrowed_;
  bool finished_ = false;
};

Lane::Lane(Backend& backend, MarginAllocator allocator, SpareBlocks& spares)
    : facts_(backend.facts()),
      allocator_(allocator),
      spares_(spares),
      stream_(backend.make_stream()),
      control_(stream_->allocate(sizeof(Control))),
      pin_(backend.pin(std::as_writable_bytes(std::span(&page_, 1)))),
      alarm_(stream_->reach(&page_.alarm)) {}

Lane::~Lane() { stream_->release(control_); }

void Lane::clean_control() {
  page_.alarm = 0;
  page_.status.fill({.alarm = alarm_});
  stream_->fill(control_, 0, sizeof(Control));
  stream_->write(control_, std::as_bytes(std::span(page_.status)));
}

RunOutcome Lane::run(const Execution& execution, const std::vector<LoadedImagePtr>& images,
                     std::vector<Located> places, const Cancellation& cancellation) {
  // A run that failed may have left anything there.
  if (!std::exchange(control_is_clean_, false)) {
    clean_control();
  }
  Run run(*this, execution, images, std::move(places), cancellation);
  run.copy_in();
  RunOutcome outcome;
  if (execution.timing) {
    outcome.host_gaps = !run.repeat(*execution.timing, outcome.profile);
  } else {
    run.once();
  }
  run.copy_out();
  control_is_clean_ = true;

  for (size_t sample = 0; sample < (execution.timing ? execution.timing->samples : 1); ++sample) {
    outcome.times_us.push_back(stream_->elapsed_us(2 * sample, 2 * sample + 1));
  }
  return outcome;
}

}  // namespace kiln
