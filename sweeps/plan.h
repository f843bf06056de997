#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>

#include "sweeps/definition.h"

namespace nightbench {

// The `commit` of a point that has a repo.
inline std::string revision_of(const Params& params) {
  return params.contains("commit") ? param(params, "commit").text() : "HEAD";
}

// Counts the sweep's combinations, before any is excluded or merged.
size_t combinations_of(const SweepDefinition& sweep);

// A sweep's points. The constructor checks every point, but keeps only some tens of bytes for each: a point's
// parameters are computed again from its index on demand. Immutable.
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
  PointId id(size_t point) const;
  std::optional<size_t> find(const PointId& id) const;

  Device device(size_t point) const { return points_[point].device; }
  bool runs_user_code(size_t point) const { return points_[point].user_code; }
  // Whether the point makes jobs on such hardware, going by its device and by `where`.
  bool suits(size_t point, const Hardware& hardware) const;

  // A group's points differ only in `pair_on`. Without that key, each point is a group.
  size_t groups() const { return group_starts_.size() - 1; }
  size_t group_of(size_t point) const { return points_[point].group; }
  std::span<const uint32_t> group(size_t index) const;

  // Each `model`, as it is spelled in the points, and whether the built-in engine runs it.
  const std::map<std::string, bool>& models() const { return models_; }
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
    uint32_t combination;
    uint32_t group;
    Device device;
    bool user_code;
    bool asks_hardware;  // `where` cannot be evaluated until the hardware is known
  };
  struct Expansion {
    Params params;  // as written, without defaults
    std::optional<std::string> dropped_by;
    bool asks_hardware = false;
    Params before_overrides{};  // only with `pair_on`
  };

  Expansion expand(size_t combination) const;
  void add(size_t combination, const Expansion& expansion, std::unordered_map<uint64_t, uint32_t>& group_ids);
  void note_what_varies(const Params& complete);
  void order_groups(size_t count);

  SweepDefinition sweep_;
  size_t grid_ = 1;  // combinations of the file's axes
  size_t combinations_ = 0;
  std::vector<Point> points_;
  std::unordered_map<uint64_t, uint32_t> by_id_;
  std::vector<uint32_t> group_members_;
  std::vector<uint32_t> group_starts_;
  std::map<std::string, bool> models_;
  std::map<std::string, std::set<std::string>> revisions_;
  Params first_;
  std::set<std::string> varying_;
  std::map<std::string, bool> applied_;  // by parameter: whether any point uses the value that was written
  std::map<std::string, size_t> dropped_;
};

}  // namespace nightbench
