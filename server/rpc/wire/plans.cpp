#include "server/rpc/wire/plans.h"

#include "base/text.h"
#include "jit/core/architecture.h"
#include "jit/core/error.h"
#include "proto/by_name.h"

namespace kiln {
namespace {

template <class Number>
Number card_fact(const char* name, Number value, uint64_t least, uint64_t most) {
  if (value < least || value > most) {
    throw bad_argument("card", "the card's {} is {}; expected {} to {}", name, value, least, most);
  }
  return value;
}

class PlanWriter {
 public:
  PlanWriter(const std::vector<ImagePtr>& images, v1::LinkedPlan& message)
      : images_(images), message_(message) {}

  void operator()(const Launch& launch) const {
    const ImageKernel& kernel = images_.at(launch.specialisation)->kernel(launch.kernel);
    const auto& [grid, block, cluster, shared_bytes, early, cooperative] = launch.geometry;
    v1::PlanLaunch& out = *message_.add_steps()->mutable_launch();
    out.set_cubin(launch.specialisation);
    out.set_symbol(kernel.symbol);
    write(grid, *out.mutable_grid());
    write(block, *out.mutable_block());
    write(cluster, *out.mutable_cluster());
    out.set_shared_bytes(shared_bytes);
    out.set_early(early);
    out.set_cooperative(cooperative);
    for (size_t i = 0; i < launch.arguments.size(); ++i) {
      v1::PlanArgument& argument = *out.add_arguments();
      write(launch.arguments[i], argument);
      if (i < kernel.parameters.size() && !kernel.parameters[i].pointer &&
          kernel.parameters[i].dtype) {
        argument.set_dtype(static_cast<v1::DType>(*kernel.parameters[i].dtype));
      }
    }
  }

  void operator()(const Fill& fill) const {
    if (fill.bytes > 0) {
      write(fill, *message_.add_steps()->mutable_fill());
    }
  }

  void operator()(const Copy& copy) const {
    if (copy.bytes > 0) {
      write(copy, *message_.add_steps()->mutable_copy());
    }
  }

  void operator()(const SetVariable& set) const {
    v1::PlanSet& out = *message_.add_steps()->mutable_set();
    out.set_cubin(set.specialisation);
    out.set_symbol(set.variable);
    write(set.value, *out.mutable_value());
    out.set_bytes(set.bytes);
  }

  void operator()(const GetVariable& /*get*/) const {
    throw only_in_a_worker("a variable's buffer");
  }
  void operator()(const Write& /*write*/) const { throw only_in_a_worker("a buffer's contents"); }

 private:
  static Error only_in_a_worker(std::string_view what) {
    return error(Code::kUnimplemented, "a job with {} cannot be prepared; run it instead", what);
  }

  static void write(const Dim3& extents, google::protobuf::RepeatedField<uint32_t>& out) {
    for (const uint32_t extent : {extents.x, extents.y, extents.z}) {
      out.Add(extent);
    }
  }

  template <class From, wire::Message To>
  static void write(const From& from, To& out) {
    wire::copy<wire::Verbatim>(from, out);
  }

  static void write(const Argument& argument, v1::PlanArgument& out) {
    if (const auto* place = std::get_if<BufferRef>(&argument)) {
      write(*place, *out.mutable_pointer());
    } else if (const auto* status = std::get_if<StatusRef>(&argument)) {
      out.set_status(status->check);
    } else if (const auto* counter = std::get_if<CounterRef>(&argument)) {
      out.set_counter(counter->counter);
    } else if (const auto* raw = std::get_if<RawBytes>(&argument)) {
      out.set_raw(raw->bytes);
      for (const auto& [offset, inner] : raw->pointers) {
        v1::PlanInnerPointer& pointer = *out.add_pointers();
        pointer.set_offset(offset);
        write(inner, *pointer.mutable_to());
      }
    } else if (const auto* map = std::get_if<TensorMap>(&argument)) {
      write(*map, *out.mutable_tensor_map());
    } else {
      throw only_in_a_worker("a texture");
    }
  }

  const std::vector<ImagePtr>& images_;
  v1::LinkedPlan& message_;
};

}  // namespace

// The upper bounds are far above any card's. They limit the time that a planner can be made to
// take.
DeviceFacts read_card(const v1::Card& card) {
  if (card.name().empty()) {
    throw bad_argument("card", "Prepare needs the name and the facts of the caller's card");
  }
  return {.id = "the caller's GPU",
          .name = card.name().substr(0, 256),
          .compute_capability =
              static_cast<int>(card_fact("compute_capability", card.compute_capability(), 50, 999)),
          .sm_count = static_cast<int>(card_fact("sm_count", card.sm_count(), 1, 1024)),
          .max_shared_bytes =
              card_fact("max_shared_bytes", card.max_shared_bytes(), 48 << 10, 16 << 20),
          .l2_bytes = card.l2_bytes(),
          .memory_bytes = card_fact("memory_bytes", card.memory_bytes(), 1, uint64_t{4} << 40)};
}

DeviceFacts imagined_gpu(const std::string& arch) {
  const std::string_view number = std::string_view(arch).substr(arch.find('_') + 1);
  const auto capability =
      static_cast<int>(parse_number<int64_t>(number.substr(0, number.find_first_of("af"))).value());
  return {.id = arch,
          .compute_capability = capability,
          .sm_count = 132,
          .max_shared_bytes = shared_bytes_per_block(capability),
          .memory_bytes = uint64_t{80} << 30};
}

void write_plan(const Plan& plan, const std::vector<ImagePtr>& images, bool with_code,
                v1::LinkedPlan& message) {
  const PlanWriter writer(images, message);
  for (const Step& step : plan.before) {
    std::visit(writer, step);
  }
  for (uint32_t i = 0; i < plan.buffers.size(); ++i) {
    const auto& [name, role, spec, start] = plan.buffers[i];
    v1::PlanBuffer& buffer = *message.add_buffers();
    buffer.set_name(name);
    buffer.set_role(static_cast<v1::PlanBuffer::Role>(static_cast<int>(role) + 1));
    buffer.set_dtype(static_cast<v1::DType>(spec.dtype));
    buffer.mutable_shape()->Assign(spec.shape.begin(), spec.shape.end());
    if (start == BufferStart::kZeros) {
      writer(Fill{{i}, spec.bytes()});
    }
  }
  for (const Step& step : plan.steps) {
    std::visit(writer, step);
  }
  for (const ImagePtr& image : images) {
    v1::PlanCubin& cubin = *message.add_cubins();
    cubin.set_key(std::string(image->key.view()));
    for (const ImageVariable& variable : image->variables) {
      v1::PlanVariable& out = *cubin.add_variables();
      out.set_name(variable.name);
      out.set_symbol(variable.symbol);
      out.set_bytes(variable.has_addresses ? 0 : variable.bytes);
      out.set_changes(!variable.constant);
    }
    if (with_code) {
      cubin.set_code(image->code);
    }
  }
  wire::copy<wire::Verbatim>(plan.checks, *message.mutable_checks());
}

}  // namespace kiln
