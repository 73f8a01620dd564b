// The stages that a request goes through. Each takes a value and returns the next.
//
//   resolve -> plan -> admit -> compile -> link -> execute or Timer -> report
//
// Plan stops after the second. Prepare leaves out admit and execute, as does the compiling of a
// sweep's candidates. The first and the last speak the protocol, and so are in server/rpc/wire.
#pragma once

#include "jit/job/job_checks.h"
#include "jit/tune/sampling.h"
#include "server/engine/reference.h"

namespace kiln {

struct Invocation {
  Engine& engine;
  const RequestContext& context;
  const Request& request;
};

// As kiln.v1.RunReport. Each stage adds what it learns.
struct Report {
  DeviceFacts device;
  std::vector<std::string> warnings;
  Config config;
  ConfigTexts config_texts;
  std::optional<Winner> winner;  // whose configuration that is
  bool winner_is_nearest = false;
  CacheSource cache = CacheSource::kMemory;
  double compile_ms = 0;
  double kernel_us = 0;
  std::optional<Verdict> verdict;
  // These are a job's.
  ImagePtr source;
  std::string printed;
  std::vector<std::string> changed_inputs;
  std::vector<HeldOutput> held;
  bool shows_work = true;  // Some expected output changed, or was seen to be written.

  // Images are fetched at once, so the slowest counts.
  void count_fetch(CacheSource from, double milliseconds);
};

// A job's winner from another size, and the key under which its check at this one is to be kept.
struct UncheckedWinner {
  Winner winner;
  Digest key;
};

struct Planned {
  Plan plan;
  Report report;
  std::optional<Digest> cache_key;           // if the PlanCache may hold it
  std::shared_ptr<const KnownPlan> known;    // if it does; `plan` then lacks its specialisations
  std::optional<UncheckedWinner> unchecked;  // `plan` is then the default's
  // admit() sets these.
  std::optional<Reference> reference;
  std::optional<std::chrono::duration<double>> time_limit;
  bool checked = false;  // by JobChecks
};

struct Compiled : Planned {
  std::vector<ImagePtr> images;
};

struct Linked : Compiled {
  std::vector<BufferUse> uses;  // a job's
};

// By the index of its buffer, where each output goes that has no destination.
struct Delivery {
  std::map<size_t, std::span<std::byte>> sinks;
  std::set<size_t> resident;
};

struct Executed {
  Report report;
  std::map<size_t, BufferPtr> resident;
};

CallTraits traits_of(const Request& request, const DeviceFacts& device);
// How long the request's steps may run, if it is a job or a trial.
std::chrono::duration<double> time_limit_of(const Request& request, const ServerConfig& config,
                                            const DeviceFacts& device);
// Checks each of the plan's tensors, and that the device could hold them all. Returns their bytes.
uint64_t check_tensors(const Plan& plan, const Limits& limits, const DeviceFacts& device);

// For any device, with the caller's own winner or else a shared one.
Planned plan(const Invocation& call, const DeviceFacts& device);
// For the device that it is placed on.
Planned plan(const Invocation& call);
// Refuses what could not run, or is too large, before anything is compiled or allocated.
Planned admit(const Invocation& call, Planned planned);
// With no urgency it never waits, and throws unless every image is in memory.
Compiled compile(const Invocation& call, Planned planned,
                 std::optional<Urgency> urgency = Urgency::kCall);
Linked link(const Invocation& call, Compiled compiled, const Alignments& alignments = {});
Executed execute(const Invocation& call, Linked linked, const Delivery& delivery = {});

// The stages from plan to link.
inline Linked made_ready(const Invocation& call) {
  return link(call, compile(call, admit(call, plan(call))));
}

// Times a call as often as it is asked to, and every run starts from the same inputs.
class Timer {
 public:
  // A job, a trial and a call with an expectation are first run once, with their checks.
  Timer(const Invocation& call, Linked linked);

  const Report& report() const;
  Measurement time(const SamplingRule& rule, bool flush_l2);
  Profile profile(bool flush_l2);

 private:
  std::shared_ptr<struct Bound> bound_;
};

}  // namespace kiln
