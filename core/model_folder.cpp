#include "core/model_folder.h"

#include <algorithm>
#include <set>

#include "base/json.h"

namespace nightbench {

bool is_plain_file_name(std::string_view name) {
  const auto forbidden = [](unsigned char c) { return c < 0x20 || c == '/' || c == '\\'; };
  return !name.empty() && name != "." && name != ".." && std::ranges::none_of(name, forbidden);
}

std::map<std::string, std::string> read_shard_index(const Path& index) {
  const std::string text = decode_text(read_file(index, size_t{64} << 20), index.native());
  return with_context(index.native(), [&] {
    const Json json = parse_json(text);
    if (!json.contains("weight_map") || json.at("weight_map").empty())
      throw input_error("it has no weight_map");
    auto shards = decoded<std::map<std::string, std::string>>(json.at("weight_map"));
    for (const auto& [tensor, shard] : shards) {
      if (!is_plain_file_name(shard))
        throw input_error("tensor {} is in '{}', which is not a file of this folder", tensor, shard);
    }
    return shards;
  });
}

namespace {

// The file, or else its shards, or else nothing.
std::vector<std::string> whole_or_shards(const Path& folder, const std::string& whole) {
  if (std::filesystem::exists(folder / whole)) return {whole};
  if (!std::filesystem::exists(folder / shard_index_of(whole))) return {};
  std::set<std::string> names;
  for (const auto& [tensor, shard] : read_shard_index(folder / shard_index_of(whole))) {
    if (names.insert(shard).second && !std::filesystem::exists(folder / shard))
      throw input_error("{} is missing; the index says that it holds tensor {}", (folder / shard).native(),
                        tensor);
  }
  return {names.begin(), names.end()};
}

}  // namespace

Error lacks_model_file(const Path& folder, std::string_view file) {
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() == ".gguf")
      return unsupported_error("{} has no {}; to run a GGUF, name the file itself, such as {}",
                               folder.native(), file, entry.path().filename().native());
  }
  return unsupported_error("{} has no {}", folder.native(), file);
}

std::string config_as_json(std::string text) {
  bool is_quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') is_quoted = !is_quoted;
    if (text[at] == '\\') ++at;
    for (const std::string_view word : {"-Infinity", "Infinity", "NaN"}) {
      if (!is_quoted && at < text.size() && text.compare(at, word.size(), word) == 0)
        text.replace(at, word.size(), "null");
    }
  }
  return text;
}

std::vector<std::string> weight_file_names(const Path& folder) {
  std::vector<std::string> names = whole_or_shards(folder, kWeightsFile);
  if (names.empty()) names = whole_or_shards(folder, kPickledWeightsFile);
  if (!names.empty()) return names;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (name.ends_with(".safetensors") && !name.starts_with("._")) names.push_back(name);
  }
  if (names.size() > 1)
    throw input_error("{} has several .safetensors files, but no {}", folder.native(), kShardIndexFile);
  if (names.empty())
    throw lacks_model_file(folder, fmt::format("{} and no {}", kWeightsFile, kPickledWeightsFile));
  return names;
}

}  // namespace nightbench
