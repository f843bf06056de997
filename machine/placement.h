#pragma once

// Which CPUs threads run on. macOS neither tells nor takes orders, so there every list is empty.

#include <bitset>
#include <optional>
#include <vector>

#include "base/files.h"
#include "base/immovable.h"

namespace nightbench {

using Cpus = std::vector<int>;  // the system's numbers of logical CPUs
inline constexpr size_t kMostCpus = 1024;

// The CPUs of each physical core that this thread may use, socket by socket. `root` lets tests supply /sys.
std::vector<Cpus> allowed_cores(const Path& root = "/");

// Deals whole cores out to threads, or single CPUs if the cores are too few. A thread keeps a choice where
// there is one, so that it can move away from another program. With too few CPUs, each gets an empty list.
std::vector<Cpus> deal_cores(const std::vector<Cpus>& cores, size_t threads);

std::optional<int> current_cpu();

// While it lives, the thread that made it runs only on these CPUs. An empty list, or one that the system
// refuses, changes nothing. It allocates no memory.
class Confinement : Immovable {
 public:
  explicit Confinement(const Cpus& cpus);
  ~Confinement();

 private:
  std::bitset<kMostCpus> before_;
};

}  // namespace nightbench
