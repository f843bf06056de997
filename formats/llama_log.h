#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/json.h"

namespace nightbench {

// What the log of a llama.cpp tool says of the run whose table follows it.
class LlamaLog {
 public:
  // Returns whether the line says any of it.
  bool read(std::string_view line);
  // The GPUs' names as llama-bench's `gpu_info` lists them, or nothing. With `backends`, as in
  // "CUDA,RPC", only those of one of them.
  std::string gpus(std::string_view backends) const;
  // The settings and the `file_type`, which llama-batched-bench and llama-sweep-bench leave out of their
  // tables.
  const Json& settings() const { return settings_; }

 private:
  bool read_gpu(std::string_view line);

  std::map<std::string, std::vector<std::string>> gpus_;  // by the names that their back end goes by
  Json settings_ = Json::object();
};

}  // namespace nightbench
