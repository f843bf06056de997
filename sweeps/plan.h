#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <unordered_map>

#include "core/engine.h"
#include "core/model_choice.h"
#include "sweeps/definition.h"

namespace nightbench {

// The `commit` of a point that has a repo.
inline std::string revision_of(const Params& params) {
  return params.contains("commit") ? param(params, "commit").text() : "HEAD";
}

// Counts the sweep's combinations, before any is excluded or merged.
size_t combinations_of(const SweepDefinition& sweep);

// A sweep's points. The constructor checks every point, but keeps only some tens of bytes for each: a point's
// parameters are computed again from its index on demand.
//
// A search's grid is never expanded. Its plan checks a sample of it, starts with a few points of that sample,
// and gets the others through admit(), which is the only change that a plan allows.
class Plan {
 public:
  // Throws an input error for a point that contradicts itself, or if no point is left.
  explicit Plan(SweepDefinition definition);

  const SweepDefinition& definition() const { return sweep_; }
  size_t size() const { return points_.size(); }
  // Returns the point's parameters, with defaults.
  Params params(size_t point) const;
  // Returns the names of the parameters that the sweep sets for the point.
  std::set<std::string> stated(size_t point) const;
  // The mapping that the point's `model` came from; empty if it came from none.
  ModelsByEngine models_by_engine(size_t point) const;
  PointId id(size_t point) const;
  std::optional<size_t> find(const PointId& id) const;

  // "12 points, 6 trials each", or "a search of 5000 combinations, in 300 jobs".
  std::string size_text() const;

  // A combination counts through the grid, with the last of these axes varying fastest.
  std::vector<const Axis*> axes() const;
  uint64_t combination(size_t point) const { return points_[point].combination; }
  // Whether the combination makes a point that the slot can run.
  bool allows(uint64_t combination, const SweepSlot& sweep_slot) const;
  // Returns the combination's point, which is added if it is new. Throws an input error if it makes none.
  uint32_t admit(uint64_t combination);

  bool scores_quality() const { return scores_quality_; }
  // What a point's quality is measured against, as the sweep spells it.
  struct Reference {
    std::string model;
    std::optional<std::string> text;
    bool needs_original = false;  // see QualityOrder

    auto operator<=>(const Reference&) const = default;
  };
  // Nothing for a point that has no model, or whose engine is a black box.
  std::optional<Reference> reference(size_t point) const;
  // Those that the sweep names itself, with `reference_model` or `quality_text`.
  const std::set<Reference>& named_references() const { return named_references_; }

  // In a sweep that asks for several GPUs anywhere, `auto` with any gpu_count is cuda.
  Device device(size_t point) const {
    const auto& entry = points_[point];
    return entry.device == Device::automatic && entry.gpu_count > 0 && has_several_gpus_ ? Device::cuda
                                                                                         : entry.device;
  }
  bool leaves_device_open() const {
    return std::ranges::count(points_, Device::automatic, &Point::device) > 0;
  }
  size_t gpu_count(size_t point) const { return std::max<size_t>(points_[point].gpu_count, 1); }
  bool runs_user_code(size_t point) const { return points_[point].user_code; }
  // Whether the point makes jobs on such hardware, going by its device and by `where`.
  bool suits(size_t point, const Hardware& hardware) const;

  // The points of a pair differ only in `pair_on`. Without that key, each point is a pair of one.
  size_t pairs() const { return pairs_; }
  size_t pair_of(size_t point) const { return points_[point].pair; }
  // Points with the same number share one process of their engine in each trial. 0 means that it shares none.
  uint32_t process_of(size_t point) const { return points_[point].process; }
  // See PointNeeds::outside_server. Empty for most points.
  const std::string& outside_server(size_t point) const {
    return outside_servers_[points_[point].outside_server];
  }
  bool is_of_one_outside_server() const { return outside_servers_.size() == 2 && !starts_engines_; }
  // A group runs back to back on one slot. It is the points that are joined by being a pair or by a process.
  size_t groups() const { return group_starts_.size() - 1; }
  size_t group_of(size_t point) const { return points_[point].group; }
  std::span<const uint32_t> group(size_t index) const;

  // Each `model`, as it is spelled in the points, and whether the built-in engine runs it.
  const std::map<std::string, bool>& models() const { return models_; }
  // The models whose tokenizer is needed too, and whether their Python code is.
  const std::map<std::string, bool>& tokenizers() const { return tokenizers_; }
  // The workload files, as they are spelled.
  const std::set<std::string>& workloads() const { return workloads_; }
  // Each `repo`, with its revisions as they are spelled.
  const std::map<std::string, std::set<std::string>>& revisions() const { return revisions_; }
  // The parameters that are not the same in every point.
  const std::set<std::string>& varying() const { return varying_; }
  // Why combinations made no point of their own, and how many for each reason.
  const std::map<std::string, size_t>& dropped() const { return dropped_; }
  void for_each_dropped(const std::function<void(const Params&, const std::string& reason)>& visit) const;
  // Equal for plans that make the same jobs, however their files are laid out.
  std::string digest() const;

 private:
  struct Point {
    uint64_t id;
    uint64_t combination;
    uint32_t pair;
    uint32_t process;
    uint32_t outside_server;  // a position in outside_servers_
    uint32_t group;
    Device device;
    bool user_code;
    bool asks_hardware;  // `where` cannot be evaluated until the hardware is known
    uint8_t gpu_count;   // 0 unless the sweep states one
  };
  struct Expansion {
    Params params;  // as written, without defaults
    std::optional<std::string> dropped_by;
    bool asks_hardware = false;
    Params before_overrides{};  // only with `pair_on`
    ModelsByEngine models_by_engine{};
    std::optional<std::string> reference_model{}, quality_text{};
  };

  Expansion expand(size_t combination) const;
  // Numbers things by their hashes, in the order they are first seen.
  struct Numbering {
    std::unordered_map<uint64_t, uint32_t> pairs, processes;
  };
  void add(size_t combination, const Expansion& expansion, Numbering& numbering);
  void expand_all();
  void survey();
  void check_point(const Expansion& expansion, const Params& canonical, const Params& complete);
  bool suits(const Expansion& expansion, const Hardware& hardware) const;
  void settle_gate();  // checks it, and names its base
  uint32_t number_pair(const Expansion& expansion, const Params& complete, Numbering& numbering) const;
  uint32_t number_process(Params canonical, const PointNeeds& needs, Numbering& numbering) const;
  uint32_t note_needs(const Params& complete, const PointNeeds& needs);
  size_t join_groups(size_t processes);
  void note_what_varies(const Params& complete);
  void order_groups(size_t count);

  SweepDefinition sweep_;
  size_t grid_ = 1;  // combinations of the file's axes
  size_t combinations_ = 0;
  std::vector<Point> points_;
  std::unordered_map<uint64_t, uint32_t> by_id_;
  std::vector<uint32_t> group_members_;
  std::vector<uint32_t> group_starts_;
  size_t pairs_ = 0;
  bool starts_engines_ = false;  // some point has no outside server
  std::vector<std::string> outside_servers_ = {""};
  bool has_model_mappings_ = false;
  bool has_several_gpus_ = false;
  bool scores_quality_ = false;
  std::set<Reference> named_references_;
  uint64_t surveyed_ids_ = 0;  // their sum
  std::map<std::string, bool> models_, tokenizers_;
  std::set<std::string> workloads_;
  std::map<std::string, std::set<std::string>> revisions_;
  std::optional<Params> first_;
  std::set<std::string> varying_;
  std::map<std::string, bool> applied_;  // by parameter: whether any point uses the value that was written
  std::map<std::string, size_t> dropped_;
};

}  // namespace nightbench
