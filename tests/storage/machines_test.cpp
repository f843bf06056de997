#include "storage/machines.h"
#include "storage/database.h"
#include "storage/fleet.h"
#include "tests/support/expect.h"
#include "tests/support/fixtures.h"

namespace nightbench {

class Machines : public testing::Test {
 protected:
  MachineId connect(const std::string& agent, const HostMarks& host) {
    AgentProfile profile = fake_agent("image");
    profile.host = host;
    profile.machine_id = resolve_machine(database, {agent}, profile);
    save_agent(database, {agent}, profile);
    return profile.machine_id;
  }

  Sqlite database = scratch_database();
  const MachineId claimed = fake_agent("image").machine_id;
};

TEST_F(Machines, AHostKeepsItsIdThroughANewNameAndANewCard) {
  EXPECT_EQ(connect("a", {"box", {"card"}}), claimed);
  EXPECT_EQ(connect("b", {"box", {"card"}}), claimed);
  disconnect_all_agents(database);
  EXPECT_EQ(connect("a", {"renamed", {"card", "second"}}), claimed);
}

TEST_F(Machines, ClonesWithNothingButANameAreToldApartOnceBothAreHereAndFromThenOn) {
  EXPECT_EQ(connect("a", {"one"}), claimed);
  const MachineId second = connect("b", {"two"});
  EXPECT_NE(second, claimed);
  disconnect_all_agents(database);
  EXPECT_EQ(connect("b", {"two"}), second);
  EXPECT_EQ(connect("a", {"one"}), claimed);
}

}  // namespace nightbench
