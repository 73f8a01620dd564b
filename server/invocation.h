// Takes one request the whole way: plan, images, inputs, device.
#pragma once

#include "server/engine.h"
#include "server/request.h"

namespace kiln {

struct Report {
  DeviceFacts device;
  CacheSource cache = CacheSource::kMemory;
  double compile_ms = 0;
  double kernel_us = 0;
  std::vector<std::string> warnings;
  Config config;
};

struct Measurement {
  std::vector<double> samples_us;
  double median_us = 0;
  double min_us = 0;
  double spread_us = 0;
  uint64_t bytes_moved = 0;
};

class Invocation {
 public:
  // Plans, and refuses what cannot fit on the device. Nothing is compiled or allocated yet.
  Invocation(Engine& engine, const Request& request, const RequestContext& context);

  const Plan& plan() const { return plan_; }
  const Report& report() const { return report_; }

  // Says where the plan's output buffer of that index is to be copied.
  void set_sink(size_t buffer, std::span<std::byte> sink) { bindings_.at(buffer).sink = sink; }

  void run();
  // 0 samples leaves the number to the server.
  Measurement bench(uint32_t samples, bool flush_l2);

 private:
  void prepare();
  void bind(const PlanBuffer& input, Binding& binding);

  Engine& engine_;
  const Request& request_;
  const RequestContext& context_;
  Supervisor& supervisor_;
  Plan plan_;
  std::map<std::string, Plan> generators_;
  Report report_;
  std::shared_ptr<WorkerDevice> device_;
  std::vector<ImagePtr> images_;
  std::vector<Binding> bindings_;
};

}  // namespace kiln
