// Carries unary calls to one server. Only this file's source includes gRPC.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "client/cpp/address.h"
#include "kiln/options.h"
#include "kiln/tensor.h"

namespace google::protobuf {
class MessageLite;
}
namespace grpc {
class Channel;
}

namespace kiln::client {

// A stretch of a serialised request: `head`, then the elements of `payload`.
struct WirePiece {
  std::string head;
  Tensor payload;
};

class Channel {
 public:
  Channel(std::string address, const ConnectOptions& options);

  const std::string& address() const { return address_; }

  // Calls a method of kiln.v1.Kiln. A failed status becomes an Error.
  void call(std::string_view method, const std::vector<WirePiece>& request,
            google::protobuf::MessageLite& response, const CallOptions& limits) const;

 private:
  std::shared_ptr<grpc::Channel> usable_channel() const;

  std::string address_;
  Target target_;
  ConnectOptions options_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace kiln::client
