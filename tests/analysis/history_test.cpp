#include "analysis/history.h"

#include "tests/analysis/stored_results.h"

namespace nightbench {

class NightlyRuns : public StoredResults {
 protected:
  std::vector<History> histories() { return histories_of(database, select_results(database, ""), {}); }
  void add_night(int night, double speed, const Change& change) {
    add_trials(
        {{"model", "m"}}, speed,
        [&](Result& result) {
          result.job.sweep_id = {fmt::format("{:012}", night)};
          change(result);
        },
        3);
  }
};

TEST_F(NightlyRuns, ShowWhatElseChangedAtAChangePoint) {
  for (int night = 0; night < 12; ++night) {
    add_night(night, night < 7 ? 100 : 80, [&](Result& result) {
      result.code.commit = fmt::format("c{}", night);
      result.code.compiler = night < 8 ? "g++ 12" : "g++ 13";
      result.code.libraries["cublas"] = night < 7 ? "12" : "13";
      result.hardware->driver = night < 7 ? "550" : "560";
      result.hardware->power_limit = night < 7 ? 300 : 250;
      if (night >= 7) result.checkpoint->sha256 = std::string(64, 'b');
    });
  }
  const std::vector<History> all = histories();
  ASSERT_EQ(all.size(), 1);
  ASSERT_EQ(all[0].changes.size(), 1);
  std::vector<std::string> texts;
  for (const Difference& difference : all[0].changes[0].differences) texts.push_back(difference.text());
  EXPECT_THAT(texts, ElementsAre("checkpoint aaaaaaaaaaaa -> bbbbbbbbbbbb", "commit c6 -> c7",
                                 "driver 550 -> 560", "library cublas 12 -> 13", "power limit 300 -> 250"));
  EXPECT_EQ(all[0].changes[0].nearby.at(0).name, "compiler");
}

TEST_F(NightlyRuns, GoOnWhenAHostIsRenamedAndStartAnewWhenItsGpuIsReplaced) {
  for (int night = 0; night < 5; ++night) {
    add_night(night, 100, [&](Result& result) {
      result.machine_name = night < 2 ? "old" : "new";
      result.hardware = fake_hardware(Device::cuda, night < 4 ? "G 1" : "G 2");
    });
  }
  const std::vector<History> all = histories();
  ASSERT_EQ(all.size(), 2);
  EXPECT_EQ(all[0].steps.size(), 4);
  EXPECT_EQ(all[0].axis, HistoryAxis::time);
  EXPECT_EQ(all[0].steps.at(0)->point.example.series_id.text,
            all[0].steps.at(3)->point.example.series_id.text);
}

TEST_F(NightlyRuns, AreInTheOrderOfCommitsWheneverThoseRan) {
  for (const int number : {3, 1, 2}) {
    add_night(0, 100 * number, [&](Result& result) {
      result.code.commit = fmt::format("c{}", number);
      result.code.commit_number = number;
    });
  }
  EXPECT_EQ(histories().at(0).steps.at(0)->point.example.code_commit, "c1");
  EXPECT_EQ(histories().at(0).steps.at(2)->point.example.code_commit, "c3");
}

}  // namespace nightbench
