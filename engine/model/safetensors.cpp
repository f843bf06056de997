#include "engine/model/safetensors.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <tuple>

#include "base/json.h"
#include "engine/model/weight_types.h"

namespace nightbench {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

struct TensorEntry {
  std::string dtype;
  std::vector<size_t> shape;
  std::vector<size_t> offsets;

  static void fields(auto& self, auto&& field) {
    NIGHTBENCH_EACH_FIELD(dtype, shape);
    field("data_offsets", self.offsets);
  }
};

Tensor locate_tensor(const TensorEntry& entry, std::string_view data) {
  if (entry.offsets.size() != 2 || entry.offsets[0] > entry.offsets[1])
    throw input_error("its data_offsets are malformed");
  if (entry.offsets[1] > data.size()) {
    throw input_error("it ends at byte {} of the data, but there are only {}; the file is truncated",
                      entry.offsets[1], data.size());
  }
  Tensor tensor{entry.dtype, entry.shape, data.substr(entry.offsets[0], entry.offsets[1] - entry.offsets[0])};
  if (const auto type = find_name<WeightType>(tensor.dtype)) {
    double bytes = bytes_a_weight(*type);  // a double cannot wrap around
    for (const size_t extent : tensor.shape) bytes *= static_cast<double>(extent);
    if (bytes != static_cast<double>(tensor.bytes.size())) {
      throw input_error("{} of shape {} takes {} bytes, but it has {}", tensor.dtype,
                        to_json_text(tensor.shape), bytes, tensor.bytes.size());
    }
  }
  return tensor;
}

}  // namespace

std::map<std::string, Tensor> parse_safetensors(std::string_view file) {
  constexpr uint64_t kMaxHeaderBytes = 100'000'000;  // the format's own limit
  if (file.starts_with("version https://git-lfs"))
    throw input_error("this is a Git LFS pointer, not weights; run git lfs pull");
  uint64_t header_size = 0;
  if (file.size() < sizeof header_size)
    throw input_error("the file is truncated: it has only {} bytes", file.size());
  std::memcpy(&header_size, file.data(), sizeof header_size);
  file.remove_prefix(sizeof header_size);
  if (header_size > kMaxHeaderBytes)
    throw input_error("not a safetensors file: its header would take {} bytes", header_size);
  if (header_size > file.size())
    throw input_error("the file is truncated inside its header of {} bytes", header_size);
  const Json header = with_context("header", [&] { return parse_json(file.substr(0, header_size)); });
  if (!header.is_object()) throw input_error("the header is not a JSON object");
  const std::string_view data = file.substr(header_size);

  std::vector<std::pair<std::string, TensorEntry>> entries;
  for (auto item = header.begin(); item != header.end(); ++item) {
    if (item.key() == "__metadata__") continue;
    entries.emplace_back(item.key(),
                         with_context("tensor " + item.key(), [&] { return decoded<TensorEntry>(*item); }));
  }
  std::ranges::sort(entries, {},
                    [](const auto& entry) { return std::tie(entry.second.offsets, entry.first); });

  std::map<std::string, Tensor> tensors;
  size_t end = 0;
  for (const auto& named : entries) {
    with_context("tensor " + named.first, [&] {
      const TensorEntry& entry = named.second;
      tensors[named.first] = locate_tensor(entry, data);
      if (entry.offsets[0] != end)
        throw input_error("it starts at byte {}, but the tensor before it ends at {}", entry.offsets[0], end);
      end = entry.offsets[1];
    });
  }
  if (end != data.size()) throw input_error("{} bytes follow the last tensor", data.size() - end);
  return tensors;
}

MappedFile::MappedFile(const Path& path) {
  const Descriptor file = open_file(path, O_RDONLY);
  size_ = std::filesystem::file_size(path);
  if (size_ == 0) return;
  address_ = ::mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (address_ == MAP_FAILED)
    throw errno_error("map", path.native(), errno == ENOMEM ? Fault::out_of_memory : Fault::environment);
}

MappedFile::~MappedFile() {
  if (size_ > 0) ::munmap(address_, size_);
}

void MappedFile::release_pages() const {
  if (size_ > 0) ::madvise(address_, size_, MADV_DONTNEED);
}

}  // namespace nightbench
