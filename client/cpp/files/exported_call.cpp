#include "client/cpp/files/exported_call.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>
#include <openssl/sha.h>

#include "base/export_format.h"
#include "base/text.h"
#include "client/cpp/bad_input.h"
#include "client/cpp/files/input_file.h"
#include "client/cpp/files/output_file.h"

namespace kiln::client {
namespace {

std::string whole_file(const std::filesystem::path& path) {
  try {
    const InputFile file(path);
    return file.head(file.size());
  } catch (const Error& error) {
    throw about(path.string(), error);
  }
}

// The driver takes a cubin with no length, and would read past the end of a short one.
std::string checked_file(const std::filesystem::path& folder, const nlohmann::json& entry) {
  const std::filesystem::path path = folder / entry.at("file").get<std::string>();
  std::string bytes = whole_file(path);
  std::array<uint8_t, SHA256_DIGEST_LENGTH> sum{};
  SHA256(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size(), sum.data());
  if (entry.at("sha256") != fmt::format("{:02x}", fmt::join(sum, ""))) {
    throw bad_input("{} is not the file that was exported; export again", path.string());
  }
  return bytes;
}

}  // namespace

void write_export(const std::filesystem::path& folder,
                  const std::map<std::string, std::string>& files) {
  const auto write = [&](const std::filesystem::path& name, const std::string& bytes) {
    if (name.is_absolute() || std::count(name.begin(), name.end(), "..") > 0) {
      throw Error(Code::kInternal, "the server names a file outside the export: " + name.string());
    }
    std::error_code failure;
    if (create_directories((folder / name).parent_path(), failure); failure) {
      throw bad_input("cannot write to {} as a folder: {}", (folder / name).parent_path().string(),
                      failure.message());
    }
    replace_file(folder / name, {std::as_bytes(std::span(bytes))});
  };
  for (const auto& [name, bytes] : files) {
    if (name != kExportedCallManifest) {
      write(name, bytes);
    }
  }
  write(kExportedCallManifest, files.at(kExportedCallManifest));
}

v1::LinkedPlan read_export(const std::filesystem::path& folder, const std::string& arch) {
  const std::filesystem::path path = folder / kExportedCallManifest;
  try {
    const auto manifest = nlohmann::json::parse(without_mark(whole_file(path)));
    if (manifest.at("format") != kExportedCallFormat ||
        manifest.at("version") != kExportedCallVersion) {
      throw bad_input("{} has version {:.20}, and this Kiln reads version {}", path.string(),
                      manifest.at("version").dump(), kExportedCallVersion);
    }
    const auto& targets = manifest.at("targets").get_ref<const nlohmann::json::object_t&>();
    if (!targets.contains(arch)) {
      throw bad_input("{0} is for {1}, and this GPU is {2}; export again with --arch {2}",
                      folder.string(), fmt::join(std::views::keys(targets), ", "), arch);
    }
    v1::LinkedPlan plan;
    plan.ParseFromString(checked_file(folder, targets.at(arch).at("plan")));
    for (int i = 0; i < plan.cubins_size(); ++i) {
      plan.mutable_cubins(i)->set_code(checked_file(folder, targets.at(arch).at("cubins").at(i)));
    }
    return plan;
  } catch (const nlohmann::json::exception& failure) {
    throw bad_input("{} is not a whole export of Kiln's: {}", path.string(), failure.what());
  }
}

}  // namespace kiln::client
