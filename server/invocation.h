// Takes one request the whole way: plan, images, inputs, device.
#pragma once

#include "server/device_access.h"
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

// The device that the request names, or that of its workspace.
Supervisor& supervisor_for(const Engine& engine, const Request& request);

class Invocation {
 public:
  // Plans, and refuses what cannot fit on the device. Nothing is compiled or allocated yet.
  Invocation(Engine& engine, const Request& request, const RequestContext& context);

  const Plan& plan() const { return plan_; }
  const Report& report() const { return report_; }

  // Each output that has no destination needs one of these before run(). `buffer` is its index.
  void set_sink(size_t buffer, std::span<std::byte> sink) { bindings_.at(buffer).sink = sink; }
  void keep_resident(size_t buffer) { kept_.push_back(buffer); }

  void run();
  // After run(), an output that was kept.
  BufferPtr kept(size_t buffer) const { return bindings_.at(buffer).resident.buffer; }

  // 0 samples leaves the number to the server.
  Measurement bench(uint32_t samples, bool flush_l2);

 private:
  void prepare(bool resident_inputs);
  void check_destinations() const;
  void bind_input(size_t buffer, bool must_be_resident);
  bool overlaps_another(const Slice& slice, uint64_t bytes) const;

  Engine& engine_;
  const Request& request_;
  const RequestContext& context_;
  Supervisor& supervisor_;
  Plan plan_;
  Report report_;
  DeviceAccess access_;
  std::vector<ImagePtr> images_;
  std::vector<Binding> bindings_;
  std::vector<size_t> kept_;
};

}  // namespace kiln
