#include "client/native/plan_messages.h"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "kiln/v1/plan.pb.h"  // For the fields' numbers alone.

namespace kiln {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;

// Reads each field of a message into its place, and passes over those that it is not told of.
class Fields {
 public:
  explicit Fields(pbf_reader reader) : reader_(reader) {}

  template <class Take>
  void each(Take take) {
    while (reader_.next()) {
      taken_ = false;
      take(*this);
      if (!taken_) {
        reader_.skip();
      }
    }
  }

  template <class Value>
  bool take(uint32_t number, Value& value) {
    constexpr bool kNumber = std::is_scalar_v<Value>;
    if (taken_ || reader_.tag() != number ||
        !reader_.has_wire_type(kNumber ? pbf_wire_type::varint : pbf_wire_type::length_delimited)) {
      return false;
    }
    if constexpr (kNumber) {
      value = static_cast<Value>(reader_.get_uint64());
    } else {
      read(reader_.get_view(), value);
    }
    return taken_ = true;
  }

  // For one of a repeated field, or of a variant.
  template <class Value, class Use>
  void take_new(uint32_t number, Use use) {
    if (Value value{}; take(number, value)) {
      use(std::move(value));
    }
  }

  template <class Value>
  void append(uint32_t number, std::vector<Value>& list) {
    take_new<Value>(number, [&](Value value) { list.push_back(std::move(value)); });
  }

 private:
  using Bytes = protozero::data_view;

  template <class Take>
  static void read_message(Bytes bytes, Take take) {
    Fields(pbf_reader(bytes)).each(take);
  }

  static void read(Bytes bytes, std::string& text) { text = bytes.to_string(); }

  static void read(Bytes bytes, Shape& numbers) {
    const char* end = bytes.data() + bytes.size();
    for (const char* at = bytes.data(); at != end;) {
      numbers.push_back(static_cast<int64_t>(protozero::decode_varint(&at, end)));
    }
  }

  static void read(Bytes bytes, Dim3& extents) {
    Shape given;
    read(bytes, given);
    given.resize(3, 1);
    extents = {static_cast<uint32_t>(given[0]), static_cast<uint32_t>(given[1]),
               static_cast<uint32_t>(given[2])};
  }

  static void read(Bytes bytes, PlanBuffer& buffer) {
    using Message = v1::PlanBuffer;
    int role = 0;
    read_message(bytes, [&](Fields& field) {
      field.take(Message::kNameFieldNumber, buffer.name);
      field.take(Message::kRoleFieldNumber, role);
      field.take(Message::kDtypeFieldNumber, buffer.spec.dtype);
      field.take(Message::kShapeFieldNumber, buffer.spec.shape);
    });
    if (role < Message::INPUT || role > Message::IN_PLACE ||
        !is_dtype(static_cast<int>(buffer.spec.dtype))) {
      throw too_new("a kind of buffer");
    }
    buffer.role = static_cast<BufferRole>(role - 1);
  }

  static void read(Bytes bytes, cuda::CubinVariable& variable) {
    read_message(bytes, [&](Fields& field) {
      field.take(v1::PlanVariable::kNameFieldNumber, variable.name);
      field.take(v1::PlanVariable::kSymbolFieldNumber, variable.symbol);
      field.take(v1::PlanVariable::kBytesFieldNumber, variable.bytes);
      field.take(v1::PlanVariable::kChangesFieldNumber, variable.changes);
    });
  }

  static void read(Bytes bytes, cuda::PreparedPlan::Cubin& cubin) {
    read_message(bytes, [&](Fields& field) {
      field.take(v1::PlanCubin::kKeyFieldNumber, cubin.key);
      field.take(v1::PlanCubin::kCodeFieldNumber, cubin.code);
      field.append(v1::PlanCubin::kVariablesFieldNumber, cubin.variables);
    });
  }

  static void read(Bytes bytes, DataCheck& check) {
    read_message(bytes, [&](Fields& field) {
      field.take(v1::PlanCheck::kBufferFieldNumber, check.buffer);
      field.take(v1::PlanCheck::kRuleFieldNumber, check.rule);
    });
  }

  static void read(Bytes bytes, BufferRef& place) {
    read_message(bytes, [&](Fields& field) {
      field.take(v1::PlanPointer::kBufferFieldNumber, place.buffer);
      field.take(v1::PlanPointer::kOffsetFieldNumber, place.offset);
    });
  }

  static void read(Bytes bytes, TensorMap& map) {
    read_message(bytes, [&](Fields& field) {
      field.take(v1::PlanTensorMap::kStartFieldNumber, map.start);
      field.take(v1::PlanTensorMap::kShapeFieldNumber, map.shape);
      field.take(v1::PlanTensorMap::kStridesFieldNumber, map.strides);
      field.take(v1::PlanTensorMap::kBoxFieldNumber, map.box);
      field.take(v1::PlanTensorMap::kSwizzleFieldNumber, map.swizzle);
    });
  }

  using InnerPointer = std::pair<uint32_t, BufferRef>;

  static void read(Bytes bytes, InnerPointer& pointer) {
    read_message(bytes, [&](Fields& field) {
      field.take(v1::PlanInnerPointer::kOffsetFieldNumber, pointer.first);
      field.take(v1::PlanInnerPointer::kToFieldNumber, pointer.second);
    });
  }

  static void read(Bytes bytes, Argument& argument) {
    std::vector<InnerPointer> pointers;
    using Message = v1::PlanArgument;
    argument = Untyped{};
    read_message(bytes, [&](Fields& field) {
      field.take_new<BufferRef>(Message::kPointerFieldNumber, [&](auto at) { argument = at; });
      field.take_new<uint32_t>(Message::kStatusFieldNumber,
                               [&](auto i) { argument = StatusRef{i}; });
      field.take_new<uint32_t>(Message::kCounterFieldNumber,
                               [&](auto i) { argument = CounterRef{i}; });
      field.take_new<std::string>(Message::kRawFieldNumber,
                                  [&](auto raw) { argument = RawBytes{std::move(raw)}; });
      field.take_new<TensorMap>(Message::kTensorMapFieldNumber,
                                [&](auto map) { argument = std::move(map); });
      field.append(Message::kPointersFieldNumber, pointers);
    });
    if (auto* raw = std::get_if<RawBytes>(&argument)) {
      raw->pointers.insert(pointers.begin(), pointers.end());
    }
    if (std::holds_alternative<Untyped>(argument)) {
      throw too_new("a kind of argument");
    }
  }

  static void read(Bytes bytes, Launch& launch) {
    using Message = v1::PlanLaunch;
    read_message(bytes, [&](Fields& field) {
      field.take(Message::kCubinFieldNumber, launch.specialisation);
      field.take(Message::kSymbolFieldNumber, launch.kernel);
      field.take(Message::kGridFieldNumber, launch.geometry.grid);
      field.take(Message::kBlockFieldNumber, launch.geometry.block);
      field.take(Message::kClusterFieldNumber, launch.geometry.cluster);
      field.take(Message::kSharedBytesFieldNumber, launch.geometry.shared_bytes);
      field.take(Message::kEarlyFieldNumber, launch.geometry.early);
      field.take(Message::kCooperativeFieldNumber, launch.geometry.cooperative);
      field.append(Message::kArgumentsFieldNumber, launch.arguments);
    });
  }

  static void read(Bytes bytes, Fill& fill) {
    read_message(bytes, [&](Fields& field) {
      field.take(v1::PlanFill::kToFieldNumber, fill.to);
      field.take(v1::PlanFill::kBytesFieldNumber, fill.bytes);
      field.take(v1::PlanFill::kValueFieldNumber, fill.value);
    });
  }

  static void read(Bytes bytes, Copy& copy) {
    read_message(bytes, [&](Fields& field) {
      field.take(v1::PlanCopy::kToFieldNumber, copy.to);
      field.take(v1::PlanCopy::kFromFieldNumber, copy.from);
      field.take(v1::PlanCopy::kBytesFieldNumber, copy.bytes);
    });
  }

  static void read(Bytes bytes, SetVariable& set) {
    read_message(bytes, [&](Fields& field) {
      field.take(v1::PlanSet::kCubinFieldNumber, set.specialisation);
      field.take(v1::PlanSet::kSymbolFieldNumber, set.variable);
      field.take(v1::PlanSet::kValueFieldNumber, set.value);
      field.take(v1::PlanSet::kBytesFieldNumber, set.bytes);
    });
  }

  static void read(Bytes bytes, Step& step) {
    bool known = false;
    const auto use = [&](auto kind) {
      step = std::move(kind);
      known = true;
    };
    read_message(bytes, [&](Fields& field) {
      field.take_new<Launch>(v1::PlanStep::kLaunchFieldNumber, use);
      field.take_new<Fill>(v1::PlanStep::kFillFieldNumber, use);
      field.take_new<Copy>(v1::PlanStep::kCopyFieldNumber, use);
      field.take_new<SetVariable>(v1::PlanStep::kSetFieldNumber, use);
    });
    if (!known) {
      throw too_new("a kind of step");
    }
  }

  static Error too_new(std::string_view what) {
    return error(Code::kUnimplemented,
                 "the server's plan has {} that this client does not know; upgrade the client",
                 what);
  }

  pbf_reader reader_;
  bool taken_ = false;
};

}  // namespace

std::string write_card(const DeviceFacts& facts) {
  std::string encoded;
  protozero::pbf_writer card(encoded);
  card.add_string(v1::Card::kNameFieldNumber, facts.name);
  card.add_uint32(v1::Card::kComputeCapabilityFieldNumber, facts.compute_capability);
  card.add_uint32(v1::Card::kSmCountFieldNumber, facts.sm_count);
  card.add_uint32(v1::Card::kMaxSharedBytesFieldNumber, facts.max_shared_bytes);
  card.add_uint64(v1::Card::kL2BytesFieldNumber, facts.l2_bytes);
  card.add_uint64(v1::Card::kMemoryBytesFieldNumber, facts.memory_bytes);
  return encoded;
}

std::vector<DType> read_number_types(std::string_view encoded) {
  std::vector<DType> types;
  for (pbf_reader plan(encoded.data(), encoded.size());
       plan.next(v1::LinkedPlan::kStepsFieldNumber);) {
    if (pbf_reader step = plan.get_message(); step.next(v1::PlanStep::kLaunchFieldNumber)) {
      for (pbf_reader launch = step.get_message();
           launch.next(v1::PlanLaunch::kArgumentsFieldNumber);) {
        pbf_reader argument = launch.get_message();
        types.push_back(static_cast<DType>(
            argument.next(v1::PlanArgument::kDtypeFieldNumber) ? argument.get_enum() : 0));
      }
    }
  }
  return types;
}

cuda::PreparedPlan read_plan(std::string_view encoded) {
  cuda::PreparedPlan prepared;
  Fields(pbf_reader(encoded.data(), encoded.size())).each([&](Fields& field) {
    field.append(v1::LinkedPlan::kBuffersFieldNumber, prepared.plan.buffers);
    field.append(v1::LinkedPlan::kCubinsFieldNumber, prepared.cubins);
    field.append(v1::LinkedPlan::kChecksFieldNumber, prepared.plan.checks);
    field.append(v1::LinkedPlan::kStepsFieldNumber, prepared.plan.steps);
  });
  return prepared;
}

}  // namespace kiln
