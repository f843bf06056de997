#pragma once

#include <cstdint>
#include <cstring>
#include <map>
#include <string>

namespace nightbench {

// A GGUF of the architecture llama and the type Q4_K_M, whose tensors are rows of I8 with these bytes.
inline std::string gguf_bytes(const std::map<std::string, std::string>& tensors,
                              const std::string& title = "") {
  std::string file = "GGUF";
  const auto add = [&](auto... numbers) {
    const auto add_one = [&](auto number) {
      file.resize(file.size() + sizeof number);
      std::memcpy(&file[file.size() - sizeof number], &number, sizeof number);
    };
    (add_one(numbers), ...);
  };
  const auto add_text = [&](const std::string& text) {
    add(uint64_t{text.size()});
    file += text;
  };
  const auto aligned = [](size_t size) { return (size + 31) / 32 * 32; };

  add(uint32_t{3}, uint64_t{tensors.size()}, uint64_t{3});
  add_text("general.architecture");
  add(uint32_t{8});
  add_text("llama");
  add_text("general.file_type");
  add(uint32_t{4}, uint32_t{15});
  add_text("general.tags");
  add(uint32_t{9}, uint32_t{8}, uint64_t{1});
  add_text(title);

  std::string data;
  for (const auto& [name, bytes] : tensors) {
    data.resize(aligned(data.size()));
    add_text(name);
    add(uint32_t{1}, uint64_t{bytes.size()}, uint32_t{24}, uint64_t{data.size()});
    data += bytes;
  }
  file.resize(aligned(file.size()));
  return file + data;
}

}  // namespace nightbench
