#include "jit/cuda/counters/counters.h"

#if __has_include(<cupti_range_profiler.h>)

#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>
#include <dlfcn.h>

#include <algorithm>

#include "jit/core/error.h"
#include "jit/cuda/counters/metrics.h"

namespace kiln::cuda {
namespace {

constexpr size_t kMostKernels = 128;

struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Calls cuptiNAME with these members of its parameters, and gives them back.
#define KILN_CUPTI(name, parameters, ...)   \
  cupti_.call<CUpti_##parameters##_Params>( \
      "cupti" #name, {.structSize = CUpti_##parameters##_Params_STRUCT_SIZE, __VA_ARGS__})

class Cupti {
 public:
  // Never closed: it hooks into the driver.
  explicit Cupti(const std::filesystem::path& path) {
    if (path.empty()) {
      throw Refusal(
          "CUPTI is not beside the server's NVRTC; install NVIDIA's wheel nvidia-cuda-cupti, or "
          "for CUDA 12 nvidia-cuda-cupti-cu12");
    }
    // It would look for these by their bare names.
    for (const char* part : {"libnvperf_host.so", "libnvperf_target.so"}) {
      dlopen((path.parent_path() / part).c_str(), RTLD_LAZY | RTLD_LOCAL);
    }
    library_ = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (library_ == nullptr) {
      throw Refusal(fmt::format("CUPTI cannot be loaded: {}", dlerror()));
    }
  }

  template <class Parameters>
  Parameters call(const char* name, Parameters parameters) const {
    const CUptiResult result = find<CUptiResult(Parameters*)>(name)(&parameters);
    if (result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES) {
      throw Refusal(
          "reading them is not permitted. Load the driver with "
          "NVreg_RestrictProfilingToAdminUsers=0, or run a private server as root");
    }
    if (result != CUPTI_SUCCESS) {
      const char* meaning = "an unknown error";
      find<CUptiResult(CUptiResult, const char**)>("cuptiGetResultString")(result, &meaning);
      throw Refusal(fmt::format("{} gave {}", name, meaning));
    }
    return parameters;
  }

 private:
  template <class Function>
  Function* find(const char* name) const {
    void* symbol = dlsym(library_, name);
    return symbol != nullptr ? reinterpret_cast<Function*>(symbol)
                             : throw Refusal("they need the CUPTI of CUDA 12.6 or later");
  }

  void* library_ = nullptr;
};

// Undoes its steps in reverse, as far as that can be done.
class Session {
 public:
  Session(const std::filesystem::path& cupti, const Context& context) : cupti_(cupti) {
    context.enter().context_get(&context_);
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  ~Session() {
    for (; !undo_.empty(); undo_.pop_back()) {
      try {
        undo_.back()();
      } catch (const Refusal&) {  // NOLINT(bugprone-empty-catch): the rest may still work.
      }
    }
  }

  void open(int ordinal) {
    KILN_CUPTI(ProfilerInitialize, Profiler_Initialize);
    undo_.emplace_back([this] { KILN_CUPTI(ProfilerDeInitialize, Profiler_DeInitialize); });
    schedule(KILN_CUPTI(DeviceGetChipName, Device_GetChipName,
                        .deviceIndex = static_cast<size_t>(ordinal))
                 .pChipName);
    ranges_ =
        KILN_CUPTI(RangeProfilerEnable, RangeProfiler_Enable, .ctx = context_).pRangeProfilerObject;
    undo_.emplace_back([this] {
      KILN_CUPTI(RangeProfilerDisable, RangeProfiler_Disable, .pRangeProfilerObject = ranges_);
    });
    data_.resize(KILN_CUPTI(RangeProfilerGetCounterDataSize, RangeProfiler_GetCounterDataSize,
                            .pRangeProfilerObject = ranges_, .pMetricNames = metrics_.data(),
                            .numMetrics = metrics_.size(), .maxNumOfRanges = kMostKernels,
                            .maxNumRangeTreeNodes = kMostKernels)
                     .counterDataSize);
    KILN_CUPTI(RangeProfilerCounterDataImageInitialize, RangeProfiler_CounterDataImage_Initialize,
               .pRangeProfilerObject = ranges_, .counterDataSize = data_.size(),
               .pCounterData = data_.data());
    // Kiln repeats the whole plan, which spares CUPTI saving and restoring memory.
    KILN_CUPTI(RangeProfilerSetConfig, RangeProfiler_SetConfig, .pRangeProfilerObject = ranges_,
               .configSize = schedule_.size(), .pConfig = schedule_.data(),
               .counterDataImageSize = data_.size(), .pCounterDataImage = data_.data(),
               .range = CUPTI_AutoRange, .replayMode = CUPTI_UserReplay,
               .maxRangesPerPass = kMostKernels, .numNestingLevels = 1, .minNestingLevel = 1,
               .targetNestingLevel = 1);
  }

  // True if it was the last.
  bool pass(const std::function<void()>& run) {
    const auto stop = [this] {
      return KILN_CUPTI(RangeProfilerStop, RangeProfiler_Stop, .pRangeProfilerObject = ranges_);
    };
    KILN_CUPTI(RangeProfilerStart, RangeProfiler_Start, .pRangeProfilerObject = ranges_);
    undo_.emplace_back(stop);
    run();
    undo_.pop_back();
    return stop().isAllPassSubmitted != 0;
  }

  std::vector<KernelProfile> results() {
    KILN_CUPTI(RangeProfilerDecodeData, RangeProfiler_DecodeData, .pRangeProfilerObject = ranges_);
    std::vector<KernelProfile> kernels(
        KILN_CUPTI(RangeProfilerGetCounterDataInfo, RangeProfiler_GetCounterDataInfo,
                   .pCounterDataImage = data_.data(), .counterDataImageSize = data_.size())
            .numTotalRanges);
    std::vector<double> values(metrics_.size());
    for (size_t i = 0; i < kernels.size(); ++i) {
      KILN_CUPTI(ProfilerHostEvaluateToGpuValues, Profiler_Host_EvaluateToGpuValues,
                 .pHostObject = host_, .pCounterDataImage = data_.data(),
                 .counterDataImageSize = data_.size(), .rangeIndex = i,
                 .ppMetricNames = metrics_.data(), .numMetrics = metrics_.size(),
                 .pMetricValues = values.data());
      kernels[i] = profile_of(values);
    }
    return kernels;
  }

 private:
  // Shares the counters out among passes.
  void schedule(const char* chip) {
    const auto ask_availability = [this](std::vector<uint8_t>& room) {
      return KILN_CUPTI(ProfilerGetCounterAvailability, Profiler_GetCounterAvailability,
                        .ctx = context_, .counterAvailabilityImageSize = room.size(),
                        .pCounterAvailabilityImage = room.data());
    };
    available_.resize(ask_availability(available_).counterAvailabilityImageSize);
    ask_availability(available_);
    host_ = KILN_CUPTI(ProfilerHostInitialize, Profiler_Host_Initialize,
                       .profilerType = CUPTI_PROFILER_TYPE_RANGE_PROFILER, .pChipName = chip,
                       .pCounterAvailabilityImage = available_.data())
                .pHostObject;
    undo_.emplace_back([this] {
      KILN_CUPTI(ProfilerHostDeinitialize, Profiler_Host_Deinitialize, .pHostObject = host_);
    });
    names_ = metrics_for(chip);
    std::ranges::transform(names_, std::back_inserter(metrics_), &std::string::c_str);
    KILN_CUPTI(ProfilerHostConfigAddMetrics, Profiler_Host_ConfigAddMetrics, .pHostObject = host_,
               .ppMetricNames = metrics_.data(), .numMetrics = metrics_.size());
    schedule_.resize(KILN_CUPTI(ProfilerHostGetConfigImageSize, Profiler_Host_GetConfigImageSize,
                                .pHostObject = host_)
                         .configImageSize);
    KILN_CUPTI(ProfilerHostGetConfigImage, Profiler_Host_GetConfigImage, .pHostObject = host_,
               .configImageSize = schedule_.size(), .pConfigImage = schedule_.data());
  }

  Cupti cupti_;
  CUcontext context_ = nullptr;
  CUpti_Profiler_Host_Object* host_ = nullptr;
  CUpti_RangeProfiler_Object* ranges_ = nullptr;
  std::vector<std::string> names_;
  std::vector<const char*> metrics_;
  std::vector<uint8_t> available_;
  std::vector<uint8_t> schedule_;
  std::vector<uint8_t> data_;
  std::vector<std::function<void()>> undo_;
};

}  // namespace

Profile read_counters(const std::filesystem::path& cupti, const Context& context,
                      const std::function<void()>& prepare, const std::function<void()>& run) {
  constexpr int kMostPasses = 100;
  try {
    Session session(cupti, context);
    session.open(context.device());
    for (int passes = 0; passes < kMostPasses; ++passes) {
      prepare();
      if (session.pass(run)) {
        return {.kernels = session.results()};
      }
    }
    return {.refusal = "CUPTI kept asking for another pass"};
  } catch (const Refusal& refusal) {
    return {.refusal = refusal.what()};
  }
}

}  // namespace kiln::cuda

#else

kiln::Profile kiln::cuda::read_counters(const std::filesystem::path& /*cupti*/,
                                        const Context& /*context*/,
                                        const std::function<void()>& /*prepare*/,
                                        const std::function<void()>& /*run*/) {
  return {.refusal = "this server was built without the CUPTI headers of CUDA 12.6 or later"};
}

#endif
