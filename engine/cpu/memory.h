#pragma once

#include <cstddef>
#include <memory>

namespace nightbench {

constexpr size_t divide_up(size_t count, size_t unit) { return (count + unit - 1) / unit; }
constexpr size_t round_up(size_t count, size_t unit) { return divide_up(count, unit) * unit; }

// `count` things cut into `parts` nearly equal runs.
struct Split {
  size_t count = 0;
  size_t parts = 1;

  size_t first(size_t part) const { return part * count / parts; }
  size_t size(size_t part) const { return first(part + 1) - first(part); }
};

// Zeroed memory, aligned for any vector, whose pages are all touched so that no timing meets a page fault.
class Block {
 public:
  // Throws an out-of-memory error.
  explicit Block(size_t bytes);

  // The most bytes that all blocks have held at once, since the last call.
  static size_t take_peak();

  std::byte* bytes() const { return memory_.get(); }
  float* floats() const { return reinterpret_cast<float*>(memory_.get()); }

 private:
  struct Release {
    size_t size;
    void operator()(std::byte* memory) const;
  };
  std::unique_ptr<std::byte, Release> memory_;
};

// Gives freed memory back to the system. The allocator would keep it, and it would count as resident.
void return_freed_memory();

}  // namespace nightbench
