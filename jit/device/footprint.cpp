#include "jit/device/footprint.h"

#include <elf.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <string>

#include "jit/core/architecture.h"
#include "jit/core/error.h"

namespace kiln {
namespace {

// Sizes are the source's to choose, so they stop growing here, far above any device's memory.
constexpr uint64_t kCeilingBytes = uint64_t{1} << 60;
// A new context has this much for each thread.
constexpr uint64_t kFirstStackBytes = 1024;

uint64_t capped_sum(uint64_t a, uint64_t b) {
  return std::min(std::min(a, kCeilingBytes) + std::min(b, kCeilingBytes), kCeilingBytes);
}

uint64_t capped_product(uint64_t a, uint64_t b) {
  return b != 0 && a > kCeilingBytes / b ? kCeilingBytes : a * b;
}

std::string_view part_of(std::string_view cubin, uint64_t offset, uint64_t bytes) {
  if (offset > cubin.size() || bytes > cubin.size() - offset) {
    throw error(Code::kInternal, "a cubin refers to bytes that it does not have");
  }
  return cubin.substr(offset, bytes);
}

template <class Record>
Record record_at(std::string_view cubin, uint64_t offset) {
  Record record{};
  part_of(cubin, offset, sizeof record).copy(reinterpret_cast<char*>(&record), sizeof record);
  return record;
}

// The section .nv.info is a list of attributes, which `cuobjdump -elf` prints.
uint64_t deepest_stack(std::string_view info) {
  struct Attribute {
    uint8_t format;
    uint8_t kind;
    uint16_t bytes;  // that follow, in the format kSized
  };
  constexpr uint8_t kSized = 4;
  constexpr uint8_t kFrameSize = 0x11;
  constexpr uint8_t kStackSize = 0x12;       // with the frames of what the kernel calls
  constexpr uint32_t kUnknown = UINT32_MAX;  // for recursion, which gets no more than it finds
  uint64_t deepest = 0;
  for (uint64_t at = 0; at < info.size();) {
    const auto attribute = record_at<Attribute>(info, at);
    at += sizeof attribute;
    if (attribute.format != kSized) {
      continue;
    }
    if (attribute.kind == kFrameSize || attribute.kind == kStackSize) {
      const auto bytes = record_at<uint32_t>(info, at + sizeof(uint32_t));  // after the symbol
      deepest = std::max<uint64_t>(deepest, bytes == kUnknown ? 0 : bytes);
    }
    at += attribute.bytes;
  }
  return deepest;
}

Footprint footprint_of_cubin(std::string_view cubin) {
  const auto header = record_at<Elf64_Ehdr>(cubin, 0);
  const auto section = [&](uint64_t i) {
    return record_at<Elf64_Shdr>(cubin, header.e_shoff + i * header.e_shentsize);
  };
  // With very many sections, these two numbers are in the first.
  const uint64_t count = header.e_shnum != 0 ? header.e_shnum : section(0).sh_size;
  const Elf64_Shdr table =
      section(header.e_shstrndx != SHN_XINDEX ? header.e_shstrndx : section(0).sh_link);
  const std::string_view names = part_of(cubin, table.sh_offset, table.sh_size);
  Footprint footprint;
  uint64_t outside_frames = 0;
  for (uint64_t i = 0; i < count; ++i) {
    const Elf64_Shdr one = section(i);
    std::string_view name = names.substr(std::min<size_t>(one.sh_name, names.size()));
    name = name.substr(0, name.find('\0'));
    if (name.starts_with(".nv.global") || name == ".nv.constant3") {
      footprint.variable_bytes = capped_sum(footprint.variable_bytes, one.sh_size);
    } else if (name.starts_with(".nv.local")) {
      outside_frames = std::max(outside_frames, one.sh_size);
    } else if (name == ".nv.info") {
      footprint.local_bytes = deepest_stack(part_of(cubin, one.sh_offset, one.sh_size));
    }
  }
  footprint.local_bytes = capped_sum(footprint.local_bytes, outside_frames);
  return footprint;
}

// Of " .align 4 .v2 .b32 a[16][2], b[3]".
uint64_t declared_bytes(const std::string& declaration) {
  uint64_t element = 1;
  uint64_t elements = 0;
  uint64_t extent = 1;
  for (const char* at = declaration.c_str(); *at != '\0'; ++at) {
    if (*at == '.' && at[1] != '\0' && std::isdigit(static_cast<unsigned char>(at[2])) != 0) {
      const uint64_t number = std::strtoull(at + 2, nullptr, 10);
      element = capped_product(element, at[1] == 'v' ? number : number / 8);
    } else if (*at == '[') {
      extent = capped_product(extent, std::strtoull(at + 1, nullptr, 0));
    } else if (*at == ',') {
      elements = capped_sum(elements, extent);
      extent = 1;
    }
  }
  return capped_product(element, capped_sum(elements, extent));
}

// Calls `take` with the position and the size of each declaration in the state space `space`.
template <class Take>
void for_declarations(std::string_view ptx, std::string_view space, Take take) {
  for (size_t at = ptx.find(space, 1); at != std::string_view::npos; at = ptx.find(space, at + 1)) {
    // In an instruction, such as ld.global.f32, it follows a letter or a digit. After .ptr, it
    // says where a parameter points.
    if (std::isalnum(static_cast<unsigned char>(ptx[at - 1])) == 0 &&
        !ptx.substr(0, at).ends_with(".ptr ")) {
      const size_t start = at + space.size();
      const size_t end = std::min(ptx.find_first_of(";=)", start), ptx.size());
      take(at, declared_bytes(std::string(ptx.substr(start, end - start))));
      at = end;
    }
  }
}

// PTX does not say how deep calls go, so a kernel counts with every function that is not one.
Footprint footprint_of_ptx(std::string_view ptx) {
  Footprint footprint;
  for (const std::string_view space : {".global", ".const"}) {
    for_declarations(ptx, space, [&](size_t /*at*/, uint64_t bytes) {
      footprint.variable_bytes = capped_sum(footprint.variable_bytes, bytes);
    });
  }
  uint64_t in_functions = 0;
  uint64_t in_kernel = 0;
  bool is_kernel = false;
  size_t seen = 0;
  for_declarations(ptx, ".local", [&](size_t at, uint64_t bytes) {
    const std::string_view passed = ptx.substr(seen, at - seen);
    seen = at;
    // One more than each position, and so 0 for none.
    const size_t entry = passed.rfind(".entry") + 1;
    const size_t function = passed.rfind(".func") + 1;
    if (entry != function) {
      is_kernel = entry > function;
      in_kernel = 0;
    }
    uint64_t& total = is_kernel ? in_kernel : in_functions;
    total = capped_sum(total, bytes);
    footprint.local_bytes = std::max(footprint.local_bytes, in_kernel);
  });
  footprint.local_bytes = capped_sum(footprint.local_bytes, in_functions);
  return footprint;
}

}  // namespace

Footprint footprint_of(std::string_view code) {
  return code.starts_with(ELFMAG) ? footprint_of_cubin(code) : footprint_of_ptx(code);
}

uint64_t local_memory_growth(uint64_t local_bytes, const DeviceFacts& device) {
  return capped_product(
      local_bytes - std::min(local_bytes, kFirstStackBytes),
      static_cast<uint64_t>(device.sm_count) * threads_per_sm(device.compute_capability));
}

}  // namespace kiln
