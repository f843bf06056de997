#pragma once

#include <fcntl.h>

#include "base/files.h"
#include "core/model_folder.h"
#include "engine/model/random_weights.h"

namespace nightbench {

// Writes config.json and those weights.
inline void write_model(const Path& folder, const std::string& config) {
  make_folders(folder);
  write_file(folder / kConfigFile, config);
  const Descriptor file = open_file(folder / kWeightsFile, O_WRONLY | O_CREAT | O_TRUNC);
  write_random_weights(describe_model(parse_config(config, kConfigFile)),
                       [&](std::string_view bytes) { write_all(file, bytes, kWeightsFile); });
}

}  // namespace nightbench
