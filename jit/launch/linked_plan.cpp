#include "jit/launch/linked_plan.h"

#include <forward_list>
#include <memory_resource>

#include "jit/launch/status.h"

namespace kiln {

class LinkedPlan::Linker {
 public:
  Linker(const Plan& plan, std::span<const Module* const> modules, const SymbolOf& symbol_of)
      : plan_(plan), modules_(modules), symbol_of_(symbol_of) {}

  void add(const std::vector<Step>& steps, std::vector<Found>& found) {
    for (const Step& step : steps) {
      found.push_back(std::visit([&](const auto& kind) { return Found(find(kind)); }, step));
    }
  }

  bool uses_counters = false;

 private:
  const Module& module(uint32_t index) const {
    if (index >= modules_.size()) {
      throw error(Code::kInternal, "a step uses image {} of {}", index, modules_.size());
    }
    return *modules_[index];
  }

  void check(const BufferRef& place, uint64_t bytes = 0) const {
    const PlanBuffer& buffer = plan_.buffers.at(place.buffer);
    if (place.offset > buffer.spec.bytes() || bytes > buffer.spec.bytes() - place.offset) {
      throw bad_argument(buffer.name, "{} has {} bytes, but a step uses {} from offset {}",
                         buffer.name, buffer.spec.bytes(), bytes, place.offset);
    }
  }

  Fill find(const Fill& fill) const {
    check(fill.to, fill.bytes);
    return fill;
  }

  Copy find(const Copy& copy) const {
    check(copy.to, copy.bytes);
    check(copy.from, copy.bytes);
    return copy;
  }

  const Write* find(const Write& write) const {
    check(write.to, write.value.bytes.size());
    return &write;
  }

  FoundVariable<GetVariable> find(const GetVariable& get) const {
    check(get.to, get.bytes);
    return {&get, module(get.specialisation).variable(get.variable)};
  }

  FoundVariable<SetVariable> find(const SetVariable& set) const {
    if (const auto* from = std::get_if<BufferRef>(&set.value)) {
      check(*from, set.bytes);
    }
    return {&set, module(set.specialisation).variable(set.variable)};
  }

  FoundLaunch find(const Launch& launch) {
    for (const Argument& argument : launch.arguments) {
      if (const auto* place = std::get_if<BufferRef>(&argument)) {
        check(*place);
      } else if (const auto* map = std::get_if<TensorMap>(&argument)) {
        check(map->start);
      } else if (std::holds_alternative<Untyped>(argument)) {
        throw error(Code::kInternal, "{} is launched by a plan that was not linked", launch.kernel);
      }
      uses_counters |= std::holds_alternative<CounterRef>(argument);
    }
    const std::string& symbol = symbol_of_ ? symbol_of_(launch) : launch.kernel;
    return {&launch, module(launch.specialisation).function(symbol, launch.geometry.shared_bytes),
            symbol};
  }

  const Plan& plan_;
  std::span<const Module* const> modules_;
  const SymbolOf& symbol_of_;
};

class LinkedPlan::Run {
 public:
  Run(const Plan& plan, Queue& queue, const Places& places, const Cancellation& cancellation,
      const Amendment* amendment)
      : plan_(plan),
        queue_(queue),
        places_(places),
        cancellation_(cancellation),
        amendment_(amendment) {}

  void operator()(const Fill& fill) const { queue_.fill(at(fill.to), fill.value, fill.bytes); }
  void operator()(const Copy& copy) const { queue_.copy(at(copy.to), at(copy.from), copy.bytes); }

  void operator()(const Write* write) { queue_.write(at(write->to), bytes_of(write->value)); }

  void operator()(const FoundVariable<GetVariable>& variable) const {
    queue_.copy(at(variable.step->to), variable.address, variable.step->bytes);
  }

  void operator()(const FoundVariable<SetVariable>& variable) {
    const SetVariable& set = *variable.step;
    if (const auto* from = std::get_if<BufferRef>(&set.value)) {
      queue_.copy(variable.address, at(*from), set.bytes);
    } else {
      queue_.write(variable.address, bytes_of(std::get<RawBytes>(set.value)));
    }
  }

  void operator()(const FoundLaunch& found) {
    KernelCall call{
        found.function, found.launch->geometry, {}, found.symbol, found.launch->parameter_names};
    if (amendment_ != nullptr) {
      call.geometry.grid = amendment_->grid.value_or(call.geometry.grid);
      call.arguments = amendment_->arguments;
      return queue_.launch(call, cancellation_);
    }
    const std::vector<Argument>& planned = found.launch->arguments;
    std::array<std::byte, 1024> room;
    std::pmr::monotonic_buffer_resource memory(room.data(), room.size());
    std::pmr::vector<DeviceAddress> pointers(planned.size(), &memory);
    std::pmr::vector<ArgumentBytes> arguments(planned.size(), &memory);
    for (size_t i = 0; i < planned.size(); ++i) {
      if (const auto* raw = std::get_if<RawBytes>(&planned[i])) {
        arguments[i] = bytes_of(*raw);
      } else if (const auto* map = std::get_if<TensorMap>(&planned[i])) {
        const DType dtype = plan_.buffers[map->start.buffer].spec.dtype;
        arguments[i] = maps_.emplace_front(queue_.describe(*map, dtype, at(map->start))).bytes;
      } else {
        pointers[i] = pointer(planned[i]);
        arguments[i] = std::as_bytes(std::span(&pointers[i], 1));
      }
    }
    call.arguments = arguments;
    queue_.launch(call, cancellation_);
  }

 private:
  DeviceAddress at(const BufferRef& place) const {
    return places_.buffers[place.buffer] + place.offset;
  }

  // The driver has copied ordinary memory by the time that it returns.
  ArgumentBytes bytes_of(const RawBytes& raw) {
    if (raw.pointers.empty()) {
      return std::as_bytes(std::span(raw.bytes));
    }
    std::string& bytes = completed_.emplace_front(raw.bytes);
    for (const auto& [offset, place] : raw.pointers) {
      const DeviceAddress address = at(place);
      bytes.replace(offset, sizeof address, reinterpret_cast<const char*>(&address),
                    sizeof address);
    }
    return std::as_bytes(std::span(bytes));
  }

  DeviceAddress pointer(const Argument& argument) const {
    if (const auto* texture = std::get_if<TextureRef>(&argument)) {
      return places_.textures[texture->texture];
    }
    if (const auto* status = std::get_if<StatusRef>(&argument)) {
      return places_.statuses + sizeof(StatusRecord) * status->check;
    }
    if (const auto* counter = std::get_if<CounterRef>(&argument)) {
      return places_.counters + sizeof(uint32_t) * counter->counter;
    }
    return at(std::get<BufferRef>(argument));
  }

  const Plan& plan_;
  Queue& queue_;
  const Places& places_;
  const Cancellation& cancellation_;
  const Amendment* amendment_;
  std::forward_list<std::string> completed_;
  std::forward_list<TensorMapBytes> maps_;
};

LinkedPlan::LinkedPlan(const Plan& plan, std::span<const Module* const> modules,
                       const SymbolOf& symbol_of)
    : plan_(&plan) {
  auto& [before, steps, after] = parts_;
  for (uint32_t i = 0; i < plan.buffers.size(); ++i) {
    const PlanBuffer& buffer = plan.buffers[i];
    if (buffer.start == BufferStart::kZeros && buffer.spec.bytes() > 0) {
      steps.emplace_back(Fill{{i}, buffer.spec.bytes()});
    }
  }
  Linker linker(plan, modules, symbol_of);
  linker.add(plan.before, before);
  linker.add(plan.steps, steps);
  linker.add(plan.after, after);
  uses_counters_ = linker.uses_counters;
}

void LinkedPlan::enqueue(Part part, Queue& queue, const Places& places,
                         const Cancellation& cancellation, const Amendment* amendment) const {
  Run run(*plan_, queue, places, cancellation, amendment);
  for (const Found& step : parts_[static_cast<size_t>(part)]) {
    cancellation.check();
    std::visit(run, step);
  }
}

}  // namespace kiln
