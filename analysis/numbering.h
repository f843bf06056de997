#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>

namespace nightbench {

// Gives each distinct text a number, which is smaller to keep and quicker to compare. The empty text has 0.
class Numbering {
 public:
  uint32_t operator()(const std::string& text) {
    return text.empty()
               ? 0
               : numbers_.try_emplace(text, static_cast<uint32_t>(numbers_.size() + 1)).first->second;
  }

 private:
  std::unordered_map<std::string, uint32_t> numbers_;
};

}  // namespace nightbench
