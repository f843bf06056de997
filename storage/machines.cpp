#include "storage/machines.h"

#include "base/digest.h"
#include "base/json.h"

namespace nightbench {
namespace {

struct KnownMachine {
  MachineId id;
  HostMarks marks;
};

// Then it cannot have been renamed.
bool is_here_under_its_name(Sqlite& database, const AgentId& asker, const KnownMachine& machine) {
  return database.integer(
             "SELECT 1 FROM agents WHERE connected AND agent_id != ? AND json_extract(profile, "
             "'$.machine_id') = ? AND "
             "json_extract(profile, '$.host.name') = ?",
             asker, machine.id, machine.marks.name) != 0;
}

}  // namespace

MachineId resolve_machine(Sqlite& database, const AgentId& agent, const AgentProfile& profile) {
  const HostMarks& own = profile.host;
  if (own.name.empty()) return profile.machine_id;
  std::vector<KnownMachine> known;
  for (Query row = database.query(
           "SELECT machine_id, marks FROM machines WHERE claimed_id = ? ORDER BY rowid", profile.machine_id);
       row.next();)
    known.push_back({{row.text(0)}, from_json_text<HostMarks>(row.text(1))});

  const auto shares_hardware = [&](const KnownMachine& machine) {
    return std::ranges::find_first_of(own.hardware, machine.marks.hardware) != own.hardware.end();
  };
  const auto may_be_it = [&](const KnownMachine& machine) {
    return shares_hardware(machine) || own.hardware.empty() || machine.marks.hardware.empty();
  };
  auto same = std::ranges::find_if(known, [&](const KnownMachine& machine) {
    return machine.marks.name == own.name && may_be_it(machine);
  });
  // Once there are clones, a new name with nothing else to go by is more likely another of them.
  if (same == known.end()) {
    same = std::ranges::find_if(known, [&](const KnownMachine& machine) {
      return (known.size() == 1 ? may_be_it(machine) : shares_hardware(machine)) &&
             !is_here_under_its_name(database, agent, machine);
    });
  }
  MachineId id = same != known.end() ? same->id
                 : known.empty()     ? profile.machine_id
                                     : MachineId{short_hash(profile.machine_id.text + to_json_text(own))};
  database.run("INSERT INTO machines VALUES (?1, ?2, ?3) ON CONFLICT (machine_id) DO UPDATE SET marks = ?3",
               id, profile.machine_id, to_json_text(own));
  return id;
}

}  // namespace nightbench
