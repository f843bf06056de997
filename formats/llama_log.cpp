#include "formats/llama_log.h"

#include <algorithm>

#include "base/text.h"
#include "core/parameters.h"
#include "formats/cells.h"

namespace nightbench {
namespace {

// The text after `mark`, which is empty if there is no such mark.
std::string_view text_after(std::string_view line, std::string_view mark) {
  const size_t at = line.find(mark);
  return at == std::string_view::npos ? "" : trim(line.substr(at + mark.size()));
}

struct ListedGpu {
  const char* backend;
  std::string_view number;
  std::string_view name;
};

std::optional<ListedGpu> listed_gpu(std::string_view line) {
  // CUDA and ROCm: "Device 0: NAME, compute capability 8.6" or "Device 0: NAME, gfx1100".
  if (const std::string_view rest = text_after(line, "Device ");
      !text_after(rest, ", compute capability").empty() || !text_after(rest, ", gfx").empty()) {
    const std::string_view name = text_after(rest, ":");
    return ListedGpu{"CUDA ROCm HIP MUSA", rest.substr(0, rest.find(':')), name.substr(0, name.find(','))};
  }
  // "ggml_vulkan: 0 = NAME (DRIVER) | uma: 0".
  if (const std::string_view rest = text_after(line, "ggml_vulkan:"); !text_after(rest, "| uma").empty()) {
    const std::string_view name = text_after(rest.substr(0, rest.find('|')), "=");
    return ListedGpu{"Vulkan", rest.substr(0, rest.find(' ')), name.substr(0, name.rfind(" ("))};
  }
  // Metal: "GPU name: NAME" or "GPU name: MTL0 (NAME)".
  std::string_view name = text_after(text_after(line, "ggml_metal"), "GPU name:");
  if (name.starts_with("MTL")) name = text_after(name.substr(0, name.rfind(')')), "(");
  return name.empty() ? std::nullopt : std::optional(ListedGpu{"Metal MTL", "0", name});
}

}  // namespace

bool LlamaLog::read_gpu(std::string_view line) {
  const auto gpu = listed_gpu(line);
  if (!gpu || !is_all_digits(gpu->number) || gpu->name.empty()) return false;
  std::vector<std::string>& listed = gpus_[gpu->backend];
  if (gpu->number == "0") listed.clear();
  if (std::ssize(listed) < kMostGpus) listed.push_back(shorten(gpu->name, 100));
  return true;
}

bool LlamaLog::read(std::string_view line) {
  constexpr size_t kLongestLine = 1000;  // since each row of the table gets a copy
  if (line.size() > kLongestLine) return false;
  if (const size_t at = line.find("n_kv_max = "); at != std::string_view::npos) {
    settings_.update(assignments_in(line.substr(at)));
    return true;
  }
  for (const std::string_view label : {": file type ", ": model ftype "}) {
    if (const std::string_view type = text_after(text_after(line, label), "="); !type.empty()) {
      settings_["file_type"] = type;
      return true;
    }
  }
  return read_gpu(line);
}

std::string LlamaLog::gpus(std::string_view backends) const {
  const auto is_named = [&](const std::string& name) {
    return backends.find(name) != std::string_view::npos;
  };
  std::vector<std::string> lists;
  for (const auto& [names, listed] : gpus_) {
    if (backends.empty() || std::ranges::any_of(split(names, ' '), is_named))
      lists.push_back(join(listed, ", "));
  }
  return join(lists, ", ");
}

}  // namespace nightbench
