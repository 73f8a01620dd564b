#include "server/rpc/access/permissions.h"

#include <algorithm>

#include "jit/core/error.h"

namespace kiln {
namespace {

constexpr auto kForEveryRole = std::to_array<std::string_view>(
    {"Run", "Workspace", "Bench", "Plan", "Prepare", "Export", "Tune", "Compile", "ListOps",
     "DescribeOp", "ListWinners", "ForgetTuning", "GetServerInfo", "GetCacheStats"});

void require(const Caller& caller, Role least, std::string_view what) {
  if (caller.role >= least) {
    return;
  }
  throw error(Code::kPermissionDenied, "{} needs {} token, and this caller {}", what,
              least == Role::kAdmin ? "an admin's" : "a user's or an admin's",
              caller.role == Role::kOps ? "is limited to built-in ops" : "is a user");
}

}  // namespace

void authorise_rpc(const Caller& caller, std::string_view rpc) {
  if (std::ranges::find(kForEveryRole, rpc) == kForEveryRole.end()) {
    require(caller, Role::kAdmin, rpc);
  }
}

// A request with nothing set goes on to its handler, which says what is missing.
void authorise(const Access& access, const Caller& caller, v1::RunRequest& request) {
  if (!request.has_op() && request.program_case() != v1::RunRequest::PROGRAM_NOT_SET) {
    require(caller, Role::kUser, "a job");
  }
  if (!request.workspace().empty()) {
    access.unseal(caller, *request.mutable_workspace());
  }
}

void authorise(const Access& access, const Caller& caller, v1::CompileRequest& request) {
  if (request.has_call()) {
    authorise(access, caller, *request.mutable_call());
  } else if (request.program_case() != v1::CompileRequest::PROGRAM_NOT_SET) {
    require(caller, Role::kUser, "compiling source");
  }
}

void authorise(const Access& /*access*/, const Caller& caller, v1::ForgetTuningRequest& request) {
  if (request.all_trials()) {
    require(caller, Role::kAdmin, "forgetting every trial");
  }
}

void authorise(const Access& access, const Caller& caller, v1::WorkspaceRequest& request) {
  using Action = v1::WorkspaceRequest;
  switch (request.action_case()) {
    case Action::kOpen:
      return access.unseal(caller, *request.mutable_open()->mutable_id());
    case Action::kRun:
      return authorise(access, caller, *request.mutable_run());
    case Action::kBench:
      return authorise(access, caller, *request.mutable_bench());
    case Action::kPlan:
      return authorise(access, caller, *request.mutable_plan());
    case Action::ACTION_NOT_SET:
    case Action::kClose:
    case Action::kCreate:
    case Action::kWrite:
    case Action::kRead:
    case Action::kCopy:
    case Action::kFree:
    case Action::kList:
      return;
    default:
      require(caller, Role::kAdmin, "this kind of request");
  }
}

}  // namespace kiln
