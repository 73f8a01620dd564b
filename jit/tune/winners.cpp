#include "jit/tune/winners.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "jit/tune/plan_digest.h"

namespace kiln {
namespace {

using Json = nlohmann::json;

constexpr const char* kExportFormat = "kiln-winners";
constexpr int kExportVersion = 1;
constexpr int kDeepestExport = 16;
constexpr std::chrono::milliseconds kLookInterval{100};
constexpr int kChecksAtOnce = 16;
constexpr std::chrono::seconds kBetweenChecks{30};

}  // namespace

std::vector<Winner> read_export(std::string_view exported) {
  std::vector<Winner> winners;
  const auto refusal = [](std::string_view problem) {
    return bad_argument("exported", "this is not a whole export of Kiln's winners: {}", problem);
  };
  Json document;
  try {
    document = Json::parse(exported, [&](int depth, Json::parse_event_t, Json&) {
      return depth < kDeepestExport ? true : throw refusal("it is nested too deeply");
    });
  } catch (const Json::exception& failure) {
    const std::string_view what = failure.what();
    throw refusal(what.substr(what.find("] ") + 2));
  }
  if (!document.is_object() || document["format"] != kExportFormat ||
      !document["winners"].is_array()) {
    throw refusal(fmt::format(R"(it lacks "format": "{}" or a list of "winners")", kExportFormat));
  }
  if (document["version"] != kExportVersion) {
    throw bad_argument("exported",
                       "the export has version {:.20}, and this server reads version {}",
                       document["version"].dump(), kExportVersion);
  }
  for (const Json& record : document["winners"]) {
    try {
      const Winner winner = record;
      if (Json(winner)["config"] != record["config"]) {
        throw refusal(fmt::format("winner {} has a config that is not all integers and texts",
                                  winners.size() + 1));
      }
      winners.push_back(winner);
    } catch (const Json::exception& failure) {
      const std::string_view what = failure.what();
      throw refusal(
          fmt::format("in winner {}, {}", winners.size() + 1, what.substr(what.find("] ") + 2)));
    }
  }
  return winners;
}

std::shared_ptr<const Winners::Index> Winners::index(bool read_afresh) {
  const std::lock_guard lock(mutex_);
  if (index_ && !read_afresh && Clock::now() - looked_ < kLookInterval) {
    return index_;
  }
  looked_ = Clock::now();
  const auto changed = records_.changed(kWinnerRecords);
  if (index_ && !read_afresh && changed == changed_) {
    return index_;
  }
  // A folder's clock is coarse: a change as recent as this may be followed by another at the same
  // time.
  const auto now = std::filesystem::file_time_type::clock::now();
  changed_ = changed > now - kLookInterval && changed <= now ? decltype(changed_)() : changed;
  auto read = std::make_shared<Index>();
  for (const std::string& key : records_.keys(kWinnerRecords)) {
    try {
      Winner winner = records_.find(kWinnerRecords, key);
      if (winner.id() == key) {
        (*read)[{winner.traits.program, winner.traits.owner}].push_back(std::move(winner));
      }
    } catch (const Json::exception&) {  // NOLINT(bugprone-empty-catch): it is damaged, or newer.
    }
  }
  for (auto& [whose, winners] : *read) {
    std::ranges::stable_sort(winners, std::greater(), &Winner::created);
  }
  return index_ = std::move(read);
}

bool Winners::any_for(const std::string& program, const std::string& owner) {
  const std::shared_ptr<const Index> all = index(false);
  return all->contains({program, owner}) || all->contains({program, ""});
}

std::vector<ChosenWinner> Winners::suiting(const CallTraits& call, const std::string& owner,
                                           const Planner& planner, bool first_only) {
  const std::shared_ptr<const Index> all = index(!first_only);
  const auto found = all->find({call.program, owner});
  if (found == all->end()) {
    return {};
  }
  std::vector<std::pair<double, const Winner*>> near;
  for (const Winner& winner : found->second) {
    if (const auto apart = distance(winner.traits, call)) {
      near.emplace_back(*apart, &winner);
    }
  }
  std::ranges::stable_sort(near, {}, [](const auto& entry) { return entry.first; });
  std::vector<ChosenWinner> chosen;
  std::map<Config, std::string>
      digests;  // A job's winners for many shapes share a few configurations.
  for (const auto& [apart, winner] : near) {
    if (const auto known = digests.find(winner->config);
        known != digests.end() && known->second != winner->plan) {
      continue;
    }
    try {
      Plan plan = planner(winner->config);
      const std::string& digest = digests[winner->config] = call.job ? plan_digest(plan).hex() : "";
      if (digest == winner->plan) {
        chosen.push_back({*winner, apart > 0, std::move(plan)});
      }
    } catch (const Error&) {
      digests[winner->config] = "not allowed for this call";
    }
    if (first_only && !chosen.empty()) {
      break;
    }
  }
  return chosen;
}

std::optional<ChosenWinner> Winners::choose(const CallTraits& call, const Planner& planner) {
  std::vector<ChosenWinner> chosen = suiting(call, call.owner, planner, true);
  if (chosen.empty() && !call.owner.empty()) {
    chosen = suiting(call, "", planner, true);
  }
  return chosen.empty() ? std::nullopt : std::optional(std::move(chosen[0]));
}

std::optional<ChosenWinner> Winners::choose_kin(const CallTraits& call, const Kinship& kinship,
                                                const Planner& planner) {
  const std::shared_ptr<const Index> all = index(false);
  std::vector<std::pair<double, const Winner*>> near;
  for (const std::string& owner : {call.owner, std::string()}) {
    const auto found = all->find({call.program, owner});
    for (size_t i = 0; found != all->end() && i < found->second.size(); ++i) {
      const Winner& winner = found->second[i];
      if (const auto apart = distance(winner.kinship, kinship);
          apart && distance(winner.traits, call)) {
        near.emplace_back(*apart, &winner);
      }
    }
    if (!near.empty()) {
      break;
    }
  }
  std::ranges::stable_sort(near, {}, [](const auto& entry) { return entry.first; });
  // At a tuned size, the call differs in its numbers, and may well do so every time.
  for (size_t i = 0; i < near.size() && near[i].first > 0; ++i) {
    try {
      return ChosenWinner{*near[i].second, true, planner(near[i].second->config)};
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it is not allowed at this size.
    }
  }
  return std::nullopt;
}

bool Winners::may_check(const Winner& winner) {
  const std::lock_guard lock(mutex_);
  const Clock::time_point now = Clock::now();
  std::erase_if(checks_, [&](const auto& entry) { return entry.second < now; });
  Clock::time_point& due =
      checks_.try_emplace({winner.traits.owner, winner.kinship.family}, now).first->second;
  if (due > now + (kChecksAtOnce - 1) * kBetweenChecks) {
    return false;
  }
  due += kBetweenChecks;
  return true;
}

std::optional<std::string> Winners::keep(const Winner& winner, const Planner& planner) {
  records_.catch_up();
  const std::vector<ChosenWinner> earlier =
      suiting(winner.traits, winner.traits.owner, planner, false);
  std::optional<std::string> trouble = records_.put(kWinnerRecords, winner.id(), winner, true);
  for (const ChosenWinner& other : earlier) {
    if (!trouble && !other.nearest && other.winner.id() != winner.id()) {
      records_.remove(kWinnerRecords, other.winner.id());
    }
  }
  records_.catch_up();
  index(true);
  return trouble;
}

std::vector<Winner> Winners::list(const std::string& program) {
  records_.catch_up();
  std::vector<Winner> listed;
  const std::shared_ptr<const Index> all = index(true);
  for (const auto& [whose, winners] : *all) {
    if (program.empty() || whose.first == program) {
      listed.insert(listed.end(), winners.begin(), winners.end());
    }
  }
  std::ranges::stable_sort(listed, [](const Winner& a, const Winner& b) {
    return std::tie(a.traits.program, b.created) < std::tie(b.traits.program, a.created);
  });
  return listed;
}

void Winners::remove(const std::vector<std::string>& ids) {
  for (const std::string& id : ids) {
    records_.remove(kWinnerRecords, id);
  }
  records_.catch_up();
  index(true);
}

Imported Winners::add(const std::vector<Winner>& winners) {
  std::map<std::string, double> created;
  for (const Winner& winner : list("")) {
    created[winner.id()] = winner.created;
  }
  Imported imported;
  std::optional<std::string> trouble;
  for (const Winner& winner : winners) {
    const auto [newest, fresh] = created.emplace(winner.id(), winner.created);
    if (!fresh && newest->second >= winner.created) {
      ++imported.skipped;
      continue;
    }
    newest->second = winner.created;
    trouble = std::max(trouble, records_.put(kWinnerRecords, winner.id(), winner, true));
    ++imported.added;
  }
  records_.catch_up();
  index(true);
  if (trouble) {
    throw error(Code::kFailedPrecondition, "the winners will last only as long as this server: {}",
                *trouble);
  }
  return imported;
}

std::string export_winners(const std::vector<Winner>& winners) {
  const Json document{{"format", kExportFormat}, {"version", kExportVersion}, {"winners", winners}};
  return document.dump(1) + "\n";
}

}  // namespace kiln
