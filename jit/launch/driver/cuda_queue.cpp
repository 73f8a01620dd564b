#include "jit/launch/driver/cuda_queue.h"

#include <array>
#include <bit>
#include <memory_resource>
#include <vector>

namespace kiln::cuda {
namespace {

// Beyond its size, the type matters only to copies that reduce.
CUtensorMapDataType element_type(DType dtype) {
  switch (dtype) {
    case DType::kFloat16:
      return CU_TENSOR_MAP_DATA_TYPE_FLOAT16;
    case DType::kBFloat16:
      return CU_TENSOR_MAP_DATA_TYPE_BFLOAT16;
    case DType::kFloat32:
      return CU_TENSOR_MAP_DATA_TYPE_FLOAT32;
    case DType::kFloat64:
      return CU_TENSOR_MAP_DATA_TYPE_FLOAT64;
    case DType::kInt32:
      return CU_TENSOR_MAP_DATA_TYPE_INT32;
    case DType::kInt64:
      return CU_TENSOR_MAP_DATA_TYPE_INT64;
    default:
      return std::array{CU_TENSOR_MAP_DATA_TYPE_UINT8, CU_TENSOR_MAP_DATA_TYPE_UINT16,
                        CU_TENSOR_MAP_DATA_TYPE_UINT32, CU_TENSOR_MAP_DATA_TYPE_UINT64}
          .at(std::countr_zero(size_of(dtype)));
  }
}

}  // namespace

void CudaQueue::write(DeviceAddress to, std::span<const std::byte> from) {
  driver_.check(driver_.copy_to_device(to, from.data(), from.size(), stream_),
                "copying to the GPU");
}

void CudaQueue::copy(DeviceAddress to, DeviceAddress from, uint64_t bytes) {
  driver_.check(driver_.copy_on_device(to, from, bytes, stream_), "copying on the GPU");
}

void CudaQueue::fill(DeviceAddress to, uint8_t value, uint64_t bytes) {
  driver_.check(driver_.fill(to, value, bytes, stream_), "filling GPU memory");
}

TensorMapBytes CudaQueue::describe(const TensorMap& map, DType dtype, DeviceAddress start) {
  constexpr size_t kMostAxes = 5;
  std::array<cuuint64_t, kMostAxes> shape{};
  std::array<cuuint64_t, kMostAxes> strides{};
  std::array<cuuint32_t, kMostAxes> box{};
  const std::array<cuuint32_t, kMostAxes> steps{1, 1, 1, 1, 1};
  const size_t rank = map.shape.size();
  for (size_t axis = 0; axis < rank; ++axis) {
    shape.at(rank - 1 - axis) = map.shape[axis];
    strides.at(rank - 1 - axis) = map.strides.at(axis) * size_of(dtype);
    box.at(rank - 1 - axis) = map.box.at(axis);
  }
  CUtensorMap made{};
  // The swizzles of 32, 64 and 128 bytes are numbered from 1.
  driver_.check(driver_.tensor_map(
                    &made, element_type(dtype), rank, std::bit_cast<void*>(start), shape.data(),
                    &strides[1], box.data(), steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
                    static_cast<CUtensorMapSwizzle>(std::bit_width(map.swizzle / 32)),
                    CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
                "making a tensor map");
  return std::bit_cast<TensorMapBytes>(made);
}

void CudaQueue::launch(const KernelCall& call, const Cancellation& /*cancellation*/) {
  const auto& [grid, block, cluster, shared_bytes, early, cooperative] = call.geometry;
  std::array<CUlaunchAttribute, 3> attributes{};
  unsigned used = 0;
  if (cluster.count() > 1) {
    attributes[used].id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    attributes[used++].value.clusterDim = {cluster.x, cluster.y, cluster.z};
  }
  if (early) {
    attributes[used].id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    attributes[used++].value.programmaticStreamSerializationAllowed = 1;
  }
  if (cooperative) {
    attributes[used].id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
    attributes[used++].value.cooperative = 1;
  }
  const CUlaunchConfig config{.gridDimX = grid.x,
                              .gridDimY = grid.y,
                              .gridDimZ = grid.z,
                              .blockDimX = block.x,
                              .blockDimY = block.y,
                              .blockDimZ = block.z,
                              .sharedMemBytes = shared_bytes,
                              .hStream = stream_,
                              .attrs = attributes.data(),
                              .numAttrs = used};
  std::array<std::byte, 512> room;
  std::pmr::monotonic_buffer_resource memory(room.data(), room.size());
  std::pmr::vector<void*> arguments(call.arguments.size(), &memory);
  for (size_t i = 0; i < arguments.size(); ++i) {
    arguments[i] = const_cast<std::byte*>(call.arguments[i].data());
  }
  auto* function = static_cast<CUfunction>(const_cast<void*>(call.function));
  if (const CUresult result = driver_.launch(&config, function, arguments.data(), nullptr);
      result != CUDA_SUCCESS) {
    driver_.check(result, fmt::format("launching {}", call.symbol));
  }
}

}  // namespace kiln::cuda
