// Names the format of an exported call, which docs/internals/formats.md describes.
#pragma once

namespace kiln {

constexpr const char* kExportedCallManifest = "kiln-export.json";
constexpr const char* kExportedCallFormat = "kiln-export";
constexpr int kExportedCallVersion = 1;

}  // namespace kiln
