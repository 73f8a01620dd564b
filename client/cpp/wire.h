// Turns the library's types into the protocol's messages, and back.
#pragma once

#include "kiln/error.h"
#include "kiln/results.h"
#include "proto/by_name.h"

namespace kiln::client {

struct Wire {
  // The same text, or an error. Protobuf would send anything else, and the server would drop the
  // request without a reason.
  static const std::string& text(const std::string& given);

  static void convert(const google::protobuf::Value& from, Value& to);
  static void convert(const Value& from, google::protobuf::Value& to);
  // Without the elements that it has in this process or in a workspace.
  static void convert(const Input& from, v1::Tensor& to);
  static void convert(const Destination& /*from*/, v1::Tensor& /*to*/) {}
  static void convert(const Expression& from, std::string& to) { to = text(from.text()); }
  static void convert(const std::vector<int64_t>& from, v1::JobParameter& to);
  static void convert(const Pointer& from, v1::JobPointer& to);
  static void convert(const Argument& from, v1::JobArgument& to);
  static void convert(const Step& from, v1::JobStep& to);
  static void convert(const Job& from, v1::Job& to);
};

template <class To, class From>
To as(const From& from) {
  return wire::copied<Wire, To>(from);
}

// Takes the tensors' bytes without copying them.
RunResult result_of(v1::RunResponse&& response);

std::optional<ErrorDetail> detail_of(const v1::RpcStatus& status);
Error error_of(const v1::RpcStatus& status);

}  // namespace kiln::client
