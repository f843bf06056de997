#include "tests/support/fixtures.h"

#include "base/digest.h"

namespace nightbench {

std::shared_ptr<const Plan> plan_from(const std::string& yaml, const std::vector<std::string>& sets) {
  return std::make_shared<const Plan>(parse_sweep(yaml, "s.yaml", sets));
}

Submission submission_from(const std::string& yaml, const std::string& id) {
  Submission submission{.id = {id}, .file = "s.yaml", .folder = "/", .text = yaml};
  const auto plan = plan_from(yaml);
  for (const auto& entry : plan->models()) submission.models[entry.first].random_config = "{}";
  return submission;
}

std::string command_sweep(int points, const std::string& more) {
  return fmt::format(
      "params: {{engine: command, command: ['true']}}\nmatrix: {{x: {{from: 1, to: {}}}}}\n{}\n", points,
      more);
}

Hardware fake_hardware(Device device, const std::string& name, int gibibytes) {
  return {.device = device,
          .name = name,
          .memory = int64_t{gibibytes} << 30,
          .cpu = "Model 1",
          .cores = 4,
          .arch = "x86_64",
          .os = "linux"};
}

AgentProfile fake_agent(const std::string& name, const Hardware& hardware) {
  return {.name = name,
          .machine_id = {short_hash(name)},
          .slots = {{hardware, true}},
          .allows_commands = true,
          .incarnation = name};
}

AgentProfile fake_gpu_agent(const std::string& name, int gpus, int islands) {
  AgentProfile agent = fake_agent(name);
  agent.slots.clear();
  for (int gpu = 0; gpu < gpus; ++gpu) {
    Slot& slot =
        agent.slots.emplace_back(Slot{fake_hardware(Device::cuda), true, fmt::format("GPU-{}", gpu)});
    for (int other = 0; other < gpus; ++other) {
      if (other != gpu)
        slot.links[fmt::format("GPU-{}", other)] =
            (gpu - other) % islands == 0 ? GpuLink::nvlink : GpuLink::system;
    }
  }
  return agent;
}

Result fake_result(const std::string& job, const Params& params, const Metrics& metrics,
                   const std::string& sweep) {
  Result result;
  result.status = Status::ok;
  result.params = with_defaults(params);
  result.metrics = metrics;
  result.hardware = fake_hardware();
  result.machine_name = "box";
  result.code = {.commit = std::string(40, 'c'), .dirty = false};
  result.started_at = "2026-01-02T03:04:05.000Z";
  result.finished_at = "2026-01-02T03:04:07.000Z";
  identify(result, {{short_hash(job)},
                    {sweep},
                    "nightly",
                    point_id(canonical_params(params)),
                    hardware_class(fake_hardware()),
                    1,
                    1,
                    {}});
  return result;
}

void write_rapl_zone(const Path& root, const std::string& zone, const std::string& name,
                     int64_t microjoules) {
  const Path folder = root / "sys/class/powercap" / zone;
  make_folders(folder);
  write_file(folder / "name", name + "\n");
  write_file(folder / "max_energy_range_uj", fmt::format("{}\n", kFakeRaplRange));
  write_file(folder / "energy_uj", fmt::format("{}\n", microjoules));
}

}  // namespace nightbench
