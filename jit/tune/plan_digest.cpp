#include "jit/tune/plan_digest.h"

#include <bit>

#include "jit/compile/user_options.h"

namespace kiln {
namespace {

class PlanHasher {
 public:
  explicit PlanHasher(const Plan& plan) : plan_(plan) {}

  Digest digest() {
    hasher_.add(plan_.buffers.size() - plan_.variable_buffers.size());
    for (uint32_t i = 0; i < plan_.buffers.size(); ++i) {
      if (plan_.variable_buffers.contains(i)) {
        continue;
      }
      const PlanBuffer& buffer = plan_.buffers[i];
      hasher_.add(buffer.name).add(name_of(buffer.spec.dtype)).add(buffer.spec.shape.size());
      for (const int64_t extent : buffer.spec.shape) {
        hasher_.add(extent);
      }
    }
    add_each(plan_.steps);
    return hasher_.finish();
  }

 private:
  template <class Variant>
  void add_each(const std::vector<Variant>& list) {
    hasher_.add(list.size());
    for (const Variant& item : list) {
      std::visit([&](const auto& kind) { add(kind); }, item);
    }
  }

  void add(const Specialisation& source) {
    hasher_.add(source.source->digest().view()).add(source.constants.size());
    for (const auto& [name, value] : source.constants) {
      hasher_.add(name).add(value);
    }
    // What only tells source of nvcc's modes, such as --expt-relaxed-constexpr, shares its records.
    std::vector<std::string> options = source.options;
    std::erase_if(options, [](const auto& one) { return one.starts_with(kPredefineOption); });
    hasher_.add(options.size());
    for (const std::string& option : options) {
      hasher_.add(option);
    }
  }

  void add(const Launch& launch) {
    hasher_.add("launch").add(launch.kernel);
    if (const Specialisation& source = plan_.specialisations[launch.specialisation];
        source.from_user) {
      add(source);
    }
    const auto& [grid, block, cluster, shared_bytes, early, cooperative] = launch.geometry;
    for (const Dim3& extents : {grid, block, cluster}) {
      hasher_.add(extents.x).add(extents.y).add(extents.z);
    }
    hasher_.add(shared_bytes);
    add_each(launch.arguments);
  }

  void add(const Fill& fill) {
    hasher_.add("fill").add(fill.bytes).add(fill.value);
    add(fill.to);
  }

  void add(const Copy& copy) {
    hasher_.add("copy").add(copy.bytes);
    add(copy.to);
    add(copy.from);
  }

  void add(const SetVariable& set) {
    hasher_.add("set").add(set.variable).add(set.bytes);
    add_each(std::vector{set.value});
  }

  void add(const GetVariable& get) { hasher_.add("get").add(get.variable); }

  void add(const Write& write) {
    hasher_.add("write");
    add(write.to);
    add(write.value);
  }

  void add(const BufferRef& place) { hasher_.add("buffer").add(place.buffer).add(place.offset); }
  void add(const StatusRef& record) { hasher_.add("status").add(record.check); }
  void add(const CounterRef& slot) { hasher_.add("counter").add(slot.counter); }

  void add(const RawBytes& raw) {
    hasher_.add("raw").add(raw.bytes);
    for (const auto& [offset, place] : raw.pointers) {
      hasher_.add("at").add(offset);
      add(place);
    }
  }

  void add(const TextureRef& texture) {
    const auto& [buffer, format] = plan_.textures[texture.texture];
    hasher_.add("texture")
        .add(buffer)
        .add(format.channels)
        .add(static_cast<uint64_t>(format.address));
    hasher_.add(uint64_t{format.linear}).add(uint64_t{format.normalized});
  }

  void add(const TensorMap& map) {
    hasher_.add("tensor map").add(map.swizzle).add(map.shape.size());
    add(map.start);
    for (size_t axis = 0; axis < map.shape.size(); ++axis) {
      hasher_.add(map.shape[axis]).add(map.strides[axis]).add(map.box[axis]);
    }
  }

  void add(const Untyped& untyped) {
    hasher_.add(!untyped.number                                   ? "null"
                : std::holds_alternative<double>(*untyped.number) ? "real"
                                                                  : "integer");
    hasher_.add(std::visit([](auto number) { return std::bit_cast<uint64_t>(number); },
                           untyped.number.value_or(0.0)));
  }

  const Plan& plan_;
  Hasher hasher_;
};

}  // namespace

Digest plan_digest(const Plan& plan) { return PlanHasher(plan).digest(); }

}  // namespace kiln
