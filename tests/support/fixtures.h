#pragma once

#include <memory>
#include <string>

#include "base/files.h"
#include "coordinator/scheduling/active_sweep.h"
#include "core/result.h"
#include "engine/model/random_weights.h"

namespace nightbench {

std::shared_ptr<const Plan> plan_from(const std::string& yaml, const std::vector<std::string>& sets = {});
Submission submission_from(const std::string& yaml, const std::string& id = "0123456789ab");
// A sweep of `engine: command` with a free parameter x from 1 to `points`, and any further keys.
std::string command_sweep(int points, const std::string& more = "");

Hardware fake_hardware(Device device = Device::cpu, const std::string& name = "Model 1", int gibibytes = 16);
// With one slot, and allowing commands.
AgentProfile fake_agent(const std::string& name, const Hardware& hardware = fake_hardware());
// With a slot for each GPU. NVLink joins those whose numbers differ by a multiple of `islands`.
AgentProfile fake_gpu_agent(const std::string& name, int gpus, int islands = 1);
// Ended ok, on a clean commit, with its ids filled in.
Result fake_result(const std::string& job, const Params& params, const Metrics& metrics,
                   const std::string& sweep = "aaaaaaaaaaaa");

inline constexpr int64_t kFakeRaplRange = 65'000'000'000;
void write_rapl_zone(const Path& root, const std::string& zone, const std::string& name, int64_t microjoules);

}  // namespace nightbench
