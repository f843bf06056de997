#pragma once

#include "analysis/filter.h"
#include "base/digest.h"
#include "storage/database.h"
#include "storage/records.h"
#include "tests/support/expect.h"
#include "tests/support/fixtures.h"

namespace nightbench {

// A database to which a test adds trials.
class StoredResults : public testing::Test {
 protected:
  using Change = std::function<void(Result&)>;

  // Trials of decode.throughput that lie within 0.3% of `speed`. Their ids follow from what `change` makes of
  // them.
  void add_trials(const Params& params, double speed, const Change& change = [](Result&) {}, int trials = 6) {
    for (int trial = 1; trial <= trials; ++trial) {
      Result result =
          fake_result(std::to_string(++jobs), params,
                      {{"decode.throughput", {"tokens/s", {speed * (1 + 0.001 * (trial % 6 - 3))}, {}}}});
      result.job.trial = trial;
      result.started_at = iso_time(1.8e9 + jobs);
      result.checkpoint = Checkpoint{.sha256 = std::string(64, 'a'), .config_sha256 = "config"};
      change(result);
      result.job.hardware_class = hardware_class(result.hardware.value());
      identify(result, result.job);
      insert_result(database, result, "");
    }
  }
  static Change at_commit(const std::string& commit) {
    return [commit](Result& result) { result.code.commit = commit; };
  }
  static Change in_sweep(const std::string& id) {
    return [id](Result& result) { result.job.sweep_id = {id}; };
  }
  static Change ending(Status status, const std::string& error) {
    return [status, error](Result& result) {
      result.status = status;
      result.error = error;
      result.metrics.clear();
    };
  }

  Sqlite database = scratch_database();
  int jobs = 0;
};

}  // namespace nightbench
