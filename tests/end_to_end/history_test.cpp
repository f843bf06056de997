#include <csignal>

#include "base/digest.h"
#include "core/model_folder.h"
#include "engine/model/presets.h"
#include "storage/sqlite.h"
#include "tests/support/fixtures.h"
#include "tests/support/program.h"
#include "tests/support/random_model.h"

namespace nightbench {

class Past : public EndToEnd {
 protected:
  // Its metric t is `seconds`, a shell expression in $0 for {x} and $1 for {y}, plus a little that differs by
  // process.
  static std::string timed_sweep(const std::string& seconds, const std::string& keys) {
    return R"(params: {engine: command, command: [sh, -c, 'echo "{\"event\":\"samples\",\"metric\":\"t\",\"unit\":\"s\",\"values\":[$(()" +
           seconds + R"()).$$]}" > $NIGHTBENCH_EVENTS', "{x}", "{y}"]})" + "\nreruns: 0\n" + keys;
  }

  void write_model() {
    std::string weights;
    write_random_weights(describe_model(parse_config(presets().at("tiny"), "tiny")),
                         [&](std::string_view piece) { weights += piece; });
    make_folders(path("m"));
    write("m/config.json", presets().at("tiny"));
    write("m/model.safetensors", weights);
  }
  void run_model() {
    write_model();
    ASSERT_EQ(run("params: {model: m, prompt_len: 4, new_tokens: 3, warmup: 1, repeats: 2, threads: "
                  "1}\ntrials: 2\nreruns: 0")
                  .code,
              0);
  }
  void flip_a_weight() {
    std::string weights = read("m/model.safetensors");
    weights[weights.size() - 9] ^= 1;
    write("m/model.safetensors", weights);
  }
  void tamper(const std::string& sql) { Sqlite(path("r.db"), Sqlite::Access::write).execute(sql); }
};

TEST_F(Past, AGateFiresPassesAndSaysWhenItCannotMeasure) {
  ASSERT_EQ(
      run(timed_sweep("1000 * $1 + 100 * $0", "matrix: {x: [0, 1], y: [1, 2]}\npair_on: x\ntrials: 6")).code,
      0);
  const auto gate = [&](std::vector<std::string> more) {
    more.insert(more.begin(), {"compare", "x=0"});
    return nightbench(more);
  };
  const Json row = json({"compare", "x=0", "x=1"}).at(0);
  EXPECT_EQ(row.at("verdict"), "slower");
  EXPECT_NEAR(row.at("ratio").get<double>(), 1.1, 0.002);
  EXPECT_LE(row.at("low"), row.at("high"));
  EXPECT_EQ(gate({"x=1", "--where", "y=1", "--fail-if-slower", "5%"}).code, 1);
  EXPECT_EQ(gate({"x=1", "--where", "y=1", "--fail-if-slower", "15%"}).code, 0);
  EXPECT_THAT(gate({"x=7", "--fail-if-slower", "15%"}).err, HasSubstr("No result matches CANDIDATE"));
  const Ended blind = gate({"x=1", "--where", "trial < 4", "--fail-if-slower", "15%"});
  EXPECT_EQ(blind.code, 2);
  EXPECT_THAT(blind.err, HasSubstr("needs 6 pairs"));
  EXPECT_EQ(gate({"x=1 and y in (1)", "--fail-if-slower", "15%"}).code, 1);
  EXPECT_EQ(gate({"x=1 and y in (1)", "--fail-if-slower", "15%", "--allow-missing"}).code, 0);
  EXPECT_EQ(gate({"x=7", "--fail-if-slower", "15%", "--allow-missing"}).code, 2);
  EXPECT_THAT(gate({"x=1", "--format", "markdown"}).out,
              AllOf(HasSubstr("| 6 pairs | slower |"), HasSubstr("- A ratio is")));

  EXPECT_EQ(json({"query", "--sort", "t:desc", "--limit", "1"}).at(0).at("params").at("y"), 2);
  EXPECT_EQ(json({"query", "--best"}).size(), 1);
  EXPECT_EQ(json({"query", "--best", "--group-by", "y"}).at(1).at("params").at("x"), 0);
  EXPECT_NEAR(json({"query", "--group-by", "y"}).at(1).at("highest").get<double>(), 2100.5, 0.5);
  EXPECT_NEAR(json({"query", "--pivot", "x"}).at(1).at("t (s) x=1").get<double>(), 2100.5, 0.5);
  EXPECT_THAT(nightbench({"query", "--pivot", "bacth"}).err, HasSubstr("did you mean 'batch'"));
}

TEST_F(Past, ACandidateThatBreaksFailsTheGateWhateverMayBeMissing) {
  run("params: {engine: command, command: [sh, -c, 'test $0$1 != 12', '{x}', '{y}']}\n"
      "matrix: {x: [0, 1], y: [1, 2]}\nreruns: 0");
  const Ended gate = nightbench({"compare", "x=0", "x=1", "--fail-if-slower", "900%", "--allow-missing"});
  EXPECT_EQ(gate.code, 1);
  EXPECT_THAT(gate.err, HasSubstr("the candidate breaks in 1 point"));
}

TEST_F(Past, AdaptingToAMetricThatNothingReportsIsWarnedOf) {
  const Ended ended = run(timed_sweep("1", "matrix: {x: [0], y: [1]}\ntrials: {metric: tt}"));
  EXPECT_THAT(ended.err, HasSubstr("warning: trials were to adapt to tt, which no result has"));
}

TEST_F(Past, AdaptiveTrialsGoOnAfterAKillAndABackupTakenMeanwhileIsWhole) {
  write("s.yaml",
        timed_sweep("$0 * ($$ % 7) + 1000 * $1",
                    "matrix: {x: [0, 900], y: [1]}\ntrials: {max: 60, precision: 0.2%, metric: t}"));
  {
    const auto first = start({"run", "s.yaml"});
    ASSERT_TRUE(eventually([&] {
      return nightbench({"sql", "SELECT count(*) > 17 AS n FROM results", "--format", "csv"}).out == "n\n1\n";
    }));
    EXPECT_EQ(nightbench({"backup", "copy.db"}).code, 0);
    first->signal(SIGKILL);
  }
  EXPECT_EQ(nightbench({"verify", "--db", "copy.db"}).code, 0);
  EXPECT_EQ(nightbench({"backup", "copy.db"}).code, 2);
  ASSERT_EQ(nightbench({"run", "s.yaml"}).code, 0);
  EXPECT_THAT(
      rows("SELECT DISTINCT count(*) = max(trial), min(trial) FROM results GROUP BY sweep_id, point_id"),
      ElementsAre("1|1"));
  EXPECT_EQ(json({"query", "x=0 and sweep=last"}).at(0).at("trials"), 8);
  EXPECT_GT(json({"query", "x=900 and sweep=last"}).at(0).at("trials"), 8);
  EXPECT_EQ(
      nightbench({"verify", "--expect", std::string(trim(nightbench({"verify", "--db", "copy.db"}).out))})
          .code,
      0);
}

TEST_F(Past, ImportsAreChartedAndARefusedFileLeavesNothing) {
  std::string runs;
  for (int day = 10; day < 24; ++day)
    runs += fmt::format(R"({{"date": "202601{}-120000", "model_id": "=m", "output_throughput": {}}})", day,
                        (day < 17 ? 100 : 80) + 0.1 * (day % 3)) +
            "\n";
  write("runs.json", runs);
  write("cut.json", R"({"avg_latency": 1, "latencies": [1)");
  EXPECT_EQ(nightbench({"import", "cut.json"}).code, 2);
  EXPECT_FALSE(std::filesystem::exists(path("r.db")));
  EXPECT_EQ(nightbench({"import", "cut.json", "runs.json"}).code, 2);
  EXPECT_EQ(json({"import", "runs.json"}).at(0).at("present"), 14);
  EXPECT_EQ(json({"query", "sweep=last and date >= 2026-01-20", "--results"}).size(), 4);
  EXPECT_THAT(rows("SELECT count(*), count(hardware), count(code_commit), count(trial) FROM results"),
              ElementsAre("14|0|0|0"));
  EXPECT_THAT(nightbench({"export", "--as", "csv"}).out, HasSubstr(",'=m,"));
  EXPECT_THAT(nightbench({"history"}).out,
              AllOf(HasSubstr("At 2026-01-17T12:00Z: 100.1 tokens/s -> 80.10 tokens/s (-20.0%), worse"),
                    HasSubstr("-^-")));
  EXPECT_EQ(json({"history"}).at(7).at("change_point"), true);
}

TEST_F(Past, AResultReproducesFromItsOwnWeightsOnly) {
  run_model();
  const std::string id = rows("SELECT result_id FROM results").at(0);
  const Json report = json({"reproduce", id, "--trials", "2"}).at(0);
  EXPECT_EQ(report.at("output"), "identical");
  EXPECT_EQ(report.at("metric"), "decode.throughput");
  EXPECT_THAT(rows("SELECT count(DISTINCT series_id), count(reproduces), max(reproduces) FROM results JOIN "
                   "lineage USING (result_id)"),
              ElementsAre("1|2|" + id));
  std::filesystem::copy(path("m"), path("moved"));
  flip_a_weight();
  const Ended refused = nightbench({"reproduce", id});
  EXPECT_EQ(refused.code, 2);
  EXPECT_THAT(refused.err, HasSubstr("has other weights"));
  EXPECT_THAT(nightbench({"audit", "m"}).err, HasSubstr("no result is from weights with the hash"));
  const Ended verified = nightbench({"verify", "--checkpoint", "m", "--format", "json"});
  EXPECT_EQ(verified.code, 1);
  EXPECT_EQ(parse_json(verified.out).at(0).at("intact"), false);
  const Json audit = json({"audit", "moved", "--rerun", "--trials", "1"}).at(0);
  EXPECT_EQ(audit.at("verdict"), "reproducible");
  EXPECT_EQ(audit.at("result_count"), 5);
}

TEST_F(Past, ABundleStandsAloneAndShowsAnEditedSampleOrAFlippedWeight) {
  run_model();
  const std::string hash(trim(nightbench({"bundle", "sweep=last", "-o", "b.jsonl"}).out));
  const std::string bundle = read("b.jsonl");
  EXPECT_EQ(hash, sha256(bundle.substr(0, bundle.find('\n') + 1)));
  EXPECT_THAT(bundle, HasSubstr("prompt_len: 4"));
  write("crlf.jsonl", join(split(bundle, '\n'), "\r\n"));
  EXPECT_EQ(
      nightbench({"verify", "crlf.jsonl", "--expect", hash, "--checkpoint", "m", "--db", "none.db"}).out,
      hash + "\n");
  EXPECT_EQ(nightbench({"verify", "b.jsonl", "--expect", std::string(64, '0')}).code, 1);
  EXPECT_EQ(nightbench({"import", "b.jsonl", "--db", "other.db"}).code, 0);
  EXPECT_EQ(nightbench({"verify", "--db", "other.db"}).out, nightbench({"verify"}).out);

  std::string edited = bundle;
  write("edited.jsonl", edited.insert(edited.rfind("\"values\":[") + 10, "1"));
  EXPECT_THAT(nightbench({"verify", "edited.jsonl"}).err, HasSubstr("has been edited"));
  EXPECT_EQ(nightbench({"import", "edited.jsonl", "--db", "third.db"}).code, 2);
  write("spaced.jsonl", std::string(bundle).insert(bundle.find("\"median\":") + 9, " "));
  EXPECT_THAT(nightbench({"verify", "spaced.jsonl"}).err, HasSubstr("line 2 is not as it was written"));
  write("longer.jsonl", bundle + "twice as fast\n");
  EXPECT_EQ(nightbench({"verify", "longer.jsonl"}).code, 1);
  // A table that was improved, under a manifest that was made to fit it.
  std::vector<std::string> lines = split(bundle, '\n');
  lines[1].insert(lines[1].find("\"median\":") + 9, "1");
  Json manifest = parse_json(lines[0]);
  Json& table = manifest["parts"]["table"];
  table["sha256"] =
      sha256(join({lines.begin() + 1, lines.begin() + 1 + table["lines"].get<int>()}, "\n") + "\n");
  lines[0] = manifest.dump();
  write("forged.jsonl", join(lines, "\n"));
  EXPECT_THAT(nightbench({"verify", "forged.jsonl"}).err,
              HasSubstr("row 1 of its table does not follow from its samples"));

  flip_a_weight();
  EXPECT_EQ(nightbench({"verify", "b.jsonl", "--checkpoint", "m"}).code, 1);
  tamper("UPDATE sample_rows SET v0 = v0 * 0.999 WHERE result = 1 AND part = 0");
  const Ended caught = nightbench({"verify"});
  EXPECT_EQ(caught.code, 1);
  EXPECT_EQ(caught.out, "");
}

TEST_F(Past, AnImportedCommandIsNotRunUnasked) {
  ASSERT_EQ(run("params: {engine: command, command: [touch, ran]}\ntrials: 1").code, 0);
  std::filesystem::remove(path("ran"));
  write("theirs.jsonl", nightbench({"export", "--as", "jsonl"}).out);
  ASSERT_EQ(nightbench({"import", "theirs.jsonl", "--db", "mine.db"}).code, 0);
  EXPECT_THAT(nightbench({"reproduce", "last", "--db", "mine.db"}).err, HasSubstr("--allow-commands"));
  EXPECT_FALSE(std::filesystem::exists(path("ran")));
  EXPECT_EQ(nightbench({"reproduce", "last", "--db", "mine.db", "--allow-commands", "--trials", "1"}).code,
            0);
  EXPECT_TRUE(std::filesystem::exists(path("ran")));
}

}  // namespace nightbench
