#include "analysis/compare.h"
#include "analysis/nearest_base.h"
#include "analysis/spilling.h"
#include "base/json.h"
#include "base/random.h"
#include "tests/analysis/stored_results.h"
#include "views/summary_table.h"

namespace nightbench {

class LongHistory : public StoredResults {};

TEST_F(LongHistory, PointsThatAreKeptOutOfMemoryAreThoseThatAreKeptInIt) {
  for (int night = 0; night < 20; ++night) {
    for (const int batch : {4, 1, 2}) {
      add_trials({{"batch", batch}}, 100.0 * batch + night, [&](Result& result) {
        at_commit(sha256(std::to_string(night % 15)))(result);
        in_sweep(std::to_string(night))(result);
        if (jobs % 11 == 0) result.flags = {Flag::busy};
        if (jobs % 13 == 0 || (night == 7 && batch == 2)) ending(Status::oom, std::to_string(jobs))(result);
      });
    }
  }
  const auto shown = [](const Points& points) {
    std::string text =
        render(summary_table(points, {"decode.throughput"}, TableFormat::json), TableFormat::json);
    for (const PointSummary& point : points)
      text += point.typical.text + to_json_text(mapped(point.ok, &ResultRow::id));
    return text;
  };
  const Points spilled = PointSpill().summarize(spill_results(database, ""));
  EXPECT_EQ(spilled.size(), 45);
  EXPECT_EQ(shown(spilled), shown(summarize_points(select_results(database, ""))));
}

TEST_F(LongHistory, AModelOfAnotherNameIsAPartnerOnlyWhereItHasTheSameWeights) {
  const auto of_weights = [](char digit, const std::string& commit) -> Change {
    return [=](Result& result) {
      result.checkpoint->sha256 = std::string(64, digit);
      result.code.commit = commit;
    };
  };
  for (const char digit : {'1', '2', '3'})
    add_trials({{"model", "old"}}, 100.0 * (digit - '0'), of_weights(digit, "aaaa"));
  add_trials({{"model", "new"}}, 100, of_weights('2', "bbbb"));
  const Comparison comparison = compare_results(database, {"commit=aaaa", "commit=bbbb"});
  ASSERT_EQ(comparison.ratios.size(), 1);
  EXPECT_NEAR(comparison.ratios[0].estimate().value(), 0.5, 0.01);
  EXPECT_THAT(mapped(comparison.missing, &Comparison::Missing::reason),
              ElementsAre("the nearest differs in model", "the nearest differs in model"));
  EXPECT_EQ(comparison.passed_over, 0);
}

TEST(NearestBases, AreThoseThatALookAtEachWouldFind) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    uint64_t draws = seed << 32;
    const auto below = [&](uint64_t limit) { return static_cast<uint32_t>(Random::mix(++draws) % limit); };
    const auto drawn = [&] {
      Measured point;
      for (uint32_t& value : point.values) value = below(2 + seed % 6);
      for (uint32_t sweep = 1; sweep < 8; ++sweep) {
        if (below(5) == 0) point.sweeps.push_back(sweep);
      }
      point.position = int64_t{below(1000)} * 1000 + static_cast<int64_t>(draws % 1000);
      return point;
    };
    std::vector<Measured> bases(1 + below(30));
    std::ranges::generate(bases, drawn);
    std::vector<uint32_t> members(bases.size());
    std::iota(members.begin(), members.end(), 0U);
    NearestBase nearest(bases, members);
    for (int turn = 0; turn < 10; ++turn) {
      const Measured candidate = drawn();
      const auto closeness = [&](uint32_t base) {
        std::vector<int64_t> parts;
        for (const auto aspect : {Measured::checkpoint, Measured::sweep, Measured::environment,
                                  Measured::code_commit, Measured::commit_parameter})
          parts.push_back(bases[base].shares(candidate, aspect) ? 1 : 0);
        parts.push_back(bases[base].position);
        return parts;
      };
      ASSERT_EQ(nearest.nearest_to(candidate), std::ranges::max(members, {}, closeness)) << seed;
    }
  }
}

}  // namespace nightbench
