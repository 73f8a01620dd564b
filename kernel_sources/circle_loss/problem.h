// What the forward and backward plans of circle_loss share: the checked call, and the packing of
// features into tiles.
#pragma once

#include "kernel_sources/common/op.h"

namespace kiln::circle {

struct Problem {
  bool from_features = false;
  bool per_anchor = false;
  bool all_pairs = false;
  bool starts_early = false;  // whether a launch that follows another can
  DType dtype = DType::kFloat32;
  DType label_dtype = DType::kInt64;
  uint32_t rows = 0;
  uint32_t width = 0;  // of the features
  uint32_t alignment = 0;
  BufferRef input;
  BufferRef labels;
  Constants formula;  // those of pairs.cuh

  // Checks the call, and adds its two inputs to the plan.
  Problem(Plan& plan, const Call& call, const DeviceFacts& device);

  DType real() const { return compute_type(dtype); }
  // Large tiles read the least, but a small batch has too few of them to fill the device.
  bool is_large() const { return rows > 2048 && dtype != DType::kFloat64; }
  Shape loss_shape() const { return per_anchor ? Shape{rows} : Shape{}; }
  // What it takes to get the similarities from the features. S is symmetric, so a triangle will do.
  double similarity_flops() const { return 1.0 * rows * (rows + (all_pairs ? 1.0 : -1.0)) * width; }
};

std::vector<AttributeSpec> attributes();

// Whether to multiply with wgmma. PRODUCT decides that; or else any tunable that only mma.sync
// has; or else `by_size`.
bool takes_wgmma(const Problem& problem, const Config& config, const DeviceFacts& device,
                 bool by_size);

constexpr uint32_t kLineBytes = 128;
constexpr uint32_t kSlabRows = 128;

// How tiles.cuh splits S.
struct Tiling {
  uint32_t warps = 4;
  uint32_t warp_rows = 16;
  uint32_t columns = 64;
  uint32_t stages = 3;
  uint32_t teams = 1;
  bool wgmma = false;

  static Tiling for_wgmma(const Problem& problem, const Config& config);

  uint32_t block_rows() const { return warps * warp_rows; }
  uint32_t shared_bytes() const;
  // With fewer stages and then columns, of those that `config` leaves open, until the device has
  // room.
  Tiling fitted(const Config& config, const DeviceFacts& device) const;
  // Refuses one that the device lacks the shared memory for.
  Geometry geometry(const Problem& problem, uint64_t grid_y, const DeviceFacts& device) const;
  Specialisation specialise(SourcePtr source, std::string kernel, const Problem& problem) const;
};

// Every Tiling's rows and columns divide this, and buffers that tiles read are padded to it.
constexpr uint32_t kPadding = 256;

struct Packed {
  BufferRef features;
  BufferRef facts;
  uint32_t lines = 0;
};

// What a launch needs for packing.cuh.
struct Packing {
  Packed packed;
  Constants constants;
  std::vector<Argument> arguments;
  uint32_t blocks = 0;  // of kPadding threads

  // Adds its buffers to the plan.
  Packing(Plan& plan, const Problem& problem, const Tiling& tiling);
};

Constants packed_constants(const Problem& problem, const Tiling& tiling);
// For a kernel that reads the caller's features and labels.
Constants reading_constants(const Problem& problem);
uint32_t line_values(DType dtype);

// What prepare_backward.cu gives.
struct Normalisers {
  BufferRef of_losses;
  BufferRef factor;
};

// How the kernels that take a similarity matrix split it.
struct RowWalk {
  Constants constants;
  Geometry geometry;
  uint32_t segment_columns = 0;

  RowWalk(const Problem& problem, const Call& call, const DeviceFacts& device);
};

}  // namespace kiln::circle
