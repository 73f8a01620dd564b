#include "kiln/call.h"

#include <algorithm>

namespace kiln::client {

Call& Call::input(std::string name, Input tensor) {
  inputs_.insert_or_assign(std::move(name), std::move(tensor));
  return *this;
}

Call& Call::attribute(std::string name, Value value) {
  attributes_.insert_or_assign(std::move(name), std::move(value));
  return *this;
}

Call& Call::config(std::string name, int64_t value) {
  config_.insert_or_assign(std::move(name), value);
  return *this;
}

Call& Call::extra_output(std::string name) {
  if (std::ranges::find(extra_outputs_, name) == extra_outputs_.end()) {
    extra_outputs_.push_back(std::move(name));
  }
  return *this;
}

Call& Call::destination(std::string name, Destination place) {
  destinations_.insert_or_assign(std::move(name), std::move(place));
  return *this;
}

Call& Call::device(std::string id) {
  device_ = std::move(id);
  return *this;
}

Call& Call::require_gpu(bool required) {
  require_gpu_ = required;
  return *this;
}

}  // namespace kiln::client
