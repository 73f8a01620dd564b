// The winners in the Store: finds the one for a call, and moves them between servers.
#pragma once

#include "jit/core/cancellation.h"
#include "jit/store/records.h"
#include "jit/tune/winner.h"

namespace kiln {

struct ChosenWinner {
  Winner winner;
  bool nearest = false;  // it was tuned at other sizes
  Plan plan;
};

struct Imported {
  uint32_t added = 0;
  uint32_t skipped = 0;
};

// Thread-safe. What another process or replica keeps is seen within a moment. any_for() and
// choose() never wait for the shared tier. A call gets its owner's winners and the shared ones.
class Winners {
 public:
  // Plans the call with a configuration, or throws.
  using Planner = std::function<Plan(const Config&)>;

  explicit Winners(Records& records) : records_(records) {}

  // Cheap, so that a call to a program that was never tuned pays nothing more.
  bool any_for(const std::string& program, const std::string& owner);
  // The nearest that suits, and the newest among equals. The owner's own come before shared ones.
  std::optional<ChosenWinner> choose(const CallTraits& call, const Planner& planner);
  // Likewise for a job that has none, among its winners at other sizes. It has yet to be checked.
  std::optional<ChosenWinner> choose_kin(const CallTraits& call, const Kinship& kinship,
                                         const Planner& planner);
  // Counts a check of such a winner, unless there have been too many lately. Each takes a worker,
  // and a program whose sizes or numbers never repeat would wait for one at every call.
  bool may_check(const Winner& winner);
  // In place of its owner's for the same call. Says why, if it is kept in memory alone.
  std::optional<std::string> keep(const Winner& winner, const Planner& planner);

  // Everyone's, by program and then newest first. An empty `program` means all.
  std::vector<Winner> list(const std::string& program);
  void remove(const std::vector<std::string>& ids);
  // Each is passed over if there is one with its id that is no older.
  Imported add(const std::vector<Winner>& winners);

 private:
  // By program and owner, and then newest first.
  using Index = std::map<std::pair<std::string, std::string>, std::vector<Winner>>;

  std::shared_ptr<const Index> index(bool read_afresh);
  std::vector<ChosenWinner> suiting(const CallTraits& call, const std::string& owner,
                                    const Planner& planner, bool first_only);

  Records& records_;
  std::mutex mutex_;
  std::shared_ptr<const Index> index_;
  Clock::time_point looked_;
  std::filesystem::file_time_type changed_;
  // By owner and family: when the checks so far would have been due, at the steady rate.
  std::map<std::pair<std::string, std::string>, Clock::time_point> checks_;
};

std::string export_winners(const std::vector<Winner>& winners);
// Throws INVALID_ARGUMENT.
std::vector<Winner> read_export(std::string_view exported);

}  // namespace kiln
