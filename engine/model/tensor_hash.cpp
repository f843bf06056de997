#include "engine/model/tensor_hash.h"

#include "base/digest.h"
#include "base/json.h"
#include "core/gguf_names.h"
#include "core/model_folder.h"
#include "engine/model/gguf.h"

namespace nightbench {
namespace {

// Adds a line for each tensor, by its name.
void describe_tensors(const Path& file, std::map<std::string, std::string>& lines) {
  constexpr size_t kPiece = size_t{16} << 20;
  const MappedFile mapped_file(file);
  const std::string_view bytes = mapped_file.bytes();
  for (const auto& [name, tensor] :
       bytes.starts_with("GGUF") ? parse_gguf(bytes).tensors : parse_safetensors(bytes)) {
    Digest digest;
    for (size_t at = 0; at < tensor.bytes.size(); at += kPiece) {
      digest.add(tensor.bytes.substr(at, kPiece));
      mapped_file.release_pages();
    }
    const std::string line =
        fmt::format("{} {} {} {}\n", digest.finish(), tensor.dtype, to_json_text(tensor.shape), name);
    if (!lines.emplace(name, line).second) throw input_error("a tensor is in two files");
  }
}

}  // namespace

std::optional<std::string> tensors_sha256(const Path& path, const Checkpoint& checkpoint, const Path& cache) {
  const Path kept = cache / "tensors" / checkpoint.sha256;
  if (auto known = try_read_file(kept); known && is_hex(*known, 64)) return known;

  const bool is_folder = std::filesystem::is_directory(path);
  std::map<std::string, std::string> lines;
  try {
    for (const std::string& name : is_folder ? weight_file_names(path) : gguf_parts(path)) {
      const Path file = is_folder ? path / name : Path(name);
      const auto written = std::filesystem::last_write_time(file);
      describe_tensors(file, lines);
      if (std::filesystem::last_write_time(file) != written) return std::nullopt;
    }
  } catch (const Error&) {
    return std::nullopt;  // a command's model may be any file, and an engine says what is wrong with its own
  }
  if (lines.empty()) return std::nullopt;
  Digest whole;
  for (const auto& entry : lines) whole.add(entry.second);
  std::string hash = whole.finish();
  make_folders(kept.parent_path());
  write_file_durably(kept, hash);
  return hash;
}

}  // namespace nightbench
