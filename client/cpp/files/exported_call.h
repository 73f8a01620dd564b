// Writes and reads the folder of an exported call.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "kiln/v1/plan.pb.h"

namespace kiln::client {

// `files` are those of an ExportResponse. Whatever else the folder holds is left there.
void write_export(const std::filesystem::path& folder,
                  const std::map<std::string, std::string>& files);

// With its cubins' code.
v1::LinkedPlan read_export(const std::filesystem::path& folder, const std::string& arch);

}  // namespace kiln::client
