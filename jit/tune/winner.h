// The configuration that tuning chose for a call, and what other calls it fits.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "jit/job/job.h"
#include "jit/tune/config_texts.h"

namespace kiln {

// What tells one call from another, as far as its speed goes.
struct CallTraits {
  std::string program;
  std::string device;
  bool emulated = false;
  bool job = false;
  // These must be equal: dtypes and choices, or a job's source.
  std::map<std::string, std::string> kinds;
  // For a built-in op, these need only be near: shapes and integer attributes.
  std::map<std::string, std::vector<int64_t>> sizes;
  // Whose call it is. A winner without an owner is shared: it suits everyone's calls.
  std::string owner;
};

// `source` is null for a built-in op. `call` is complete.
CallTraits traits_of(const Signature& signature, const Source* source, const Call& call,
                     const DeviceFacts& device);

// In doublings, and 0 for the same sizes. Nothing if a winner for `tuned` does not suit `call`.
std::optional<double> distance(const CallTraits& tuned, const CallTraits& call);

// What a job's winner shares with the same job at other sizes. It is no part of its id.
struct Kinship {
  std::string family;                   // a digest of the defines, kernels, buffers and dtypes
  std::map<std::string, Shape> shapes;  // of the inputs and outputs
  std::optional<double> rtol;           // These two are those of the sweep.
  std::optional<double> atol;
};

// `plan` is that of any configuration.
Kinship kinship_of(const Job& job, const Plan& plan);
// As above, for a winner whose traits suit.
std::optional<double> distance(const Kinship& tuned, const Kinship& call);

struct Winner {
  CallTraits traits;
  std::string plan;  // for a job, the plan_digest() that was verified, in hex
  std::string call;  // for people
  Config config;
  double time_us = 0;
  double default_us = 0;
  double created = 0;  // in seconds since 1970
  ConfigTexts texts;
  Kinship kinship;

  std::string id() const;
};

std::string describe_call(const Plan& plan, const Call& call);

void to_json(nlohmann::json& record, const Winner& winner);
// Throws nlohmann::json::exception.
void from_json(const nlohmann::json& record, Winner& winner);

}  // namespace kiln
