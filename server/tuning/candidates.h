// Compiles, checks and times the configurations of one request.
#pragma once

#include "jit/tune/space/space.h"
#include "jit/tune/trial.h"
#include "kiln/v1/kiln.pb.h"
#include "server/engine/request.h"
#include "server/tuning/rig.h"

namespace kiln {

class Candidates final : public TrialRunner {
 public:
  // Outputs for which the request has no expectation are compared with those of `first`.
  Candidates(Engine& engine, const Request& request, const Config& first, bool warm_l2,
             const RequestContext& context);

  Digest key_of(const Config& config) const override;
  void compile(Trial& trial, const Cancellation& cancellation) const override;
  void run(Trial& trial, const SamplingRule& rule) override;
  void note_passed(const Trial& trial) override;
  // As run(), but it times nothing.
  void check(Trial& trial) { run(trial, SamplingRule::exactly(0)); }
  // Whether a trial has been expected to give anything but zeros.
  bool saw_values() const { return saw_values_; }

  // What outputs are checked against, for people.
  std::string reference() const;
  // Those of the first trial that ran and was right, and the sweep's own.
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  void add_plan(Hasher& hasher, const Plan& plan) const;
  void expect_outputs_of_first();
  std::optional<Report> check_first();
  void make_work_show();
  void check_and_time(Trial& trial, const SamplingRule& rule);

  Engine& engine_;
  const Request& request_;
  const RequestContext& context_;
  const DeviceFacts& device_;
  Config first_;
  Plan first_plan_;
  bool warm_l2_;
  MemoryAccount::Charge host_copies_;
  Rig rig_;
  Digest circumstances_;            // what all the trials' keys share
  std::vector<size_t> unexpected_;  // the outputs that are compared with the first's
  bool has_reference_ = false;
  std::chrono::duration<double> time_limit_;
  bool any_passed_ = false;
  bool saw_values_ = false;
  std::vector<std::string> warnings_;
};

// Its inputs and outputs.
std::map<std::string, TensorSpec> tensors_of(const Plan& plan);

// The configurations that a sweep of a request may try. One that cannot be planned is one that
// restrictions or the device's limits rule out. Throws if that leaves none.
Space space_of(const Request& request, const v1::TuneRequest& message, const DeviceFacts& device,
               const Cancellation& cancellation);

}  // namespace kiln
