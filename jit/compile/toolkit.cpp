#include "jit/compile/toolkit.h"

#include <elf.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdlib>
#include <fstream>
#include <optional>
#include <sstream>
#include <vector>

#include "jit/core/error.h"
#include "jit/core/process/install_prefix.h"
#include "jit/core/process/whole_file.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> usual_places() {
  std::vector<fs::path> places{install_prefix() / "lib/kiln", KILN_BUILD_NVRTC};
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX", "LD_LIBRARY_PATH"}) {
    const char* value = std::getenv(variable);
    std::istringstream list(value != nullptr ? value : "");
    for (std::string folder; std::getline(list, folder, ':');) {
      if (!folder.empty()) {
        places.emplace_back(folder);
      }
    }
  }
  places.insert(places.end(), {"/usr/local/cuda", "/opt/cuda", "/usr/lib/x86_64-linux-gnu",
                               "/usr/lib/aarch64-linux-gnu", "/usr/local", "/usr"});
  return places;
}

std::optional<fs::path> library_in(const fs::path& place) {
  std::error_code ignored;
  if (fs::is_regular_file(place, ignored)) {
    return place;
  }
  for (const char* name : {"libnvrtc.so.13", "libnvrtc.so.12"}) {
    for (const char* folder : {".", "lib64", "lib"}) {
      if (fs::is_regular_file(place / folder / name, ignored)) {
        return place / folder / name;
      }
    }
  }
  return std::nullopt;
}

Toolkit toolkit_of(const fs::path& library) {
  const fs::path nvrtc = fs::canonical(library);
  const std::string stem = "libnvrtc-builtins.so.";
  const std::string major =
      nvrtc.filename().string().find(".so.12") != std::string::npos ? "12" : "13";
  for (int minor = 20; minor >= 0; --minor) {
    const std::string version = fmt::format("{}.{}", major, minor);
    if (const fs::path builtins = nvrtc.parent_path() / (stem + version); fs::exists(builtins)) {
      return {.nvrtc = nvrtc,
              .builtins = fs::canonical(builtins),
              .headers = install_prefix() / "share/kiln/cuda-include",
              .version = version};
    }
  }
  throw error(Code::kFailedPrecondition, "{} needs {}{}.N beside it, and there is none",
              nvrtc.string(), stem, major);
}

template <class T>
T read_at(std::ifstream& file, uint64_t offset) {
  T value{};
  file.seekg(static_cast<std::streamoff>(offset))
      .read(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

std::string build_id(const fs::path& library) {
  std::ifstream file(library, std::ios::binary);
  const auto header = read_at<Elf64_Ehdr>(file, 0);
  const auto padded = [](uint64_t size) { return (size + 3) / 4 * 4; };
  for (uint64_t i = 0; file && i < header.e_phnum; ++i) {
    const auto segment = read_at<Elf64_Phdr>(file, header.e_phoff + i * sizeof(Elf64_Phdr));
    uint64_t at = segment.p_offset;
    while (file && segment.p_type == PT_NOTE && at < segment.p_offset + segment.p_filesz) {
      const auto note = read_at<Elf64_Nhdr>(file, at);
      at += sizeof note + padded(note.n_namesz);
      if (note.n_type == NT_GNU_BUILD_ID && note.n_descsz <= sizeof(Digest)) {
        return read_at<Digest>(file, at).hex().substr(0, 2 * size_t{note.n_descsz});
      }
      at += padded(note.n_descsz);
    }
  }
  return Digest::of(read_whole_file(library).value_or("")).hex();
}

}  // namespace

Toolkit find_toolkit(const fs::path& nvrtc) {
  std::vector<std::string> tried;
  for (const fs::path& place : nvrtc.empty() ? usual_places() : std::vector{nvrtc}) {
    if (const auto library = library_in(place)) {
      return toolkit_of(*library);
    }
    tried.push_back(place.string());
  }
  throw error(Code::kFailedPrecondition,
              "NVRTC (libnvrtc.so.13 or .12) is not in {}; install a CUDA toolkit or NVIDIA's "
              "nvidia-cuda-nvrtc wheel, and name it with --nvrtc or KILN_NVRTC",
              fmt::join(tried, ", "));
}

fs::path find_cupti(const Toolkit& toolkit) {
  const std::string name = "libcupti.so." + toolkit.version.substr(0, toolkit.version.find('.'));
  // As in CUDA 13's wheels, in CUDA 12's, and in toolkits.
  for (const char* folder :
       {".", "../../cuda_cupti/lib", "../extras/CUPTI/lib64", "../../../extras/CUPTI/lib64"}) {
    std::error_code failure;
    if (fs::path found = fs::canonical(toolkit.nvrtc.parent_path() / folder / name, failure);
        !failure) {
      return found;
    }
  }
  return {};
}

std::string nvrtc_build(const Toolkit& toolkit) {
  return build_id(toolkit.nvrtc) + "+" + build_id(toolkit.builtins);
}

Digest headers_digest(const fs::path& headers) {
  const auto sums = read_whole_file(headers / "SHA256SUMS");
  if (!sums) {
    throw error(Code::kFailedPrecondition, "cannot read the CUDA headers in {}; install Kiln again",
                headers.string());
  }
  return Digest::of(*sums);
}

}  // namespace kiln
