#pragma once

// What a sweep will need, as `plan` tells it: memory, downloads and time.

#include "client/sweep_request.h"
#include "engine/model/model.h"
#include "storage/sqlite.h"

namespace nightbench {

class MemoryNeeds {
 public:
  // It may ask the hub. A model whose size cannot be found is told to `notice`, and needs nothing.
  MemoryNeeds(const SweepRequest& request, const Notice& notice);

  // The bytes of the point's weights and KV cache. An engine needs some more to work in.
  std::optional<double> of(const Params& params) const;
  // By model, the bytes that this machine would download.
  const std::map<std::string, double>& downloads() const { return downloads_; }

 private:
  struct Size {
    double file_bytes = 0;
    std::optional<Model> model{};  // if the native engine can describe it
  };
  std::map<std::string, Size> sizes_;
  std::map<std::string, double> downloads_;
};

// Of a large sweep, these go by an even sample of its points.
struct ClassNeeds {
  size_t points = 0;  // of the sample, that the class runs
  bool is_sample = false;
  double most_memory = 0;
  double memory = 0;  // that the point which needs most would have
  size_t too_large = 0;
  std::optional<Seconds> time{};  // for the fewest trials, with all its devices at work
  size_t timed_points = 0;        // that have run on it before; the others count as taking no time
};

// `history` may be null.
ClassNeeds needs_on(const Plan& plan, const MemoryNeeds& memory, const SweepSlot& slot, size_t jobs,
                    size_t devices, Sqlite* history);

}  // namespace nightbench
