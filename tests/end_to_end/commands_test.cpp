#include "core/metrics.h"
#include "engine/model/presets.h"
#include "machine/rapl.h"
#include "tests/support/fixtures.h"
#include "tests/support/program.h"

namespace nightbench {

using Commands = EndToEnd;

TEST_F(Commands, InitWritesASweepThatPlansAndNeverOverwrites) {
  EXPECT_EQ(nightbench({"init"}).code, 0);
  const Json points = json({"plan", "sweep.yaml", "--set", "seed=4"});
  ASSERT_EQ(points.size(), 6);
  EXPECT_EQ(points[0].at("params").at("seed"), 4);
  EXPECT_EQ(points[0].at("point_id").get<std::string>().size(), 16);
  write("sweep.yaml", "mine");
  EXPECT_EQ(nightbench({"init"}).code, 2);
  EXPECT_EQ(read("sweep.yaml"), "mine");
}

TEST_F(Commands, PlanCountsJobsAndSaysWhatWasExcluded) {
  write("s.yaml",
        "params: {model: 'random:tiny'}\nmatrix: {batch: [1, 2, 3], device: [cpu, cuda]}\nexclude: [{batch: "
        "3}]");
  EXPECT_THAT(
      nightbench({"plan", "s.yaml"}).out,
      AllOf(HasSubstr("s: 4 points, 6 trials each"), HasSubstr("2 excluded: exclude at s.yaml:3"),
            HasSubstr("12 jobs for "), HasSubstr("12 jobs that would be skipped: no machine has a cuda")));
  EXPECT_EQ(json({"plan", "s.yaml", "--excluded"}).at(1).at("params").at("batch"), 3);
}

TEST_F(Commands, BadInputExitsTwoAndChangesNothing) {
  write("typo.yaml", "params:\n  bacth: 8\n");
  write("preset.yaml", "params:\n  model: random:tniy\n");
  write("folder.yaml", "params:\n  model: org/name\n");
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases = {
      {{"run", "typo.yaml"}, "typo.yaml:2:3"},
      {{"run", "preset.yaml"}, "did you mean 'tiny'"},
      {{"run", "folder.yaml"}, "write hf:org/name"},
      {{"run", "absent.yaml"}, "No such file"},
      {{"run", "."}, "is a folder"},
      {{"run"}, "SWEEP is required"},
      {{"run", "typo.yaml", "--format", "jsno"}, "did you mean 'json'"},
      {{"run", "typo.yaml", "--slots", "0"}, "--slots must be"},
      {{"qeury"}, "did you mean 'query'"},
      {{"query"}, "there is no database"},
      {{"coordinator", "--listen", "7700"}, "tcp://HOST:PORT"},
      {{"agent", "--join", "nb1-00"}, "cut short"},
      {{"engine", "logits", "--model", "random:tiny", "--tokens", "1,x"}, "--tokens"},
      {{"engine", "logits", "--model", "random:tiny", "--tokens", "4096"}, "outside the vocabulary"}};
  for (const auto& [arguments, cause] : cases) {
    const Ended ended = nightbench(arguments);
    EXPECT_EQ(ended.code, 2) << cause;
    EXPECT_THAT(ended.err, HasSubstr(cause));
    EXPECT_EQ(ended.out, "");
  }
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(path("")), {}), 3);
}

TEST_F(Commands, AFailingEnvironmentExitsThree) {
  write("s.yaml", "params: {model: 'hf:org/not-cached'}");
  EXPECT_EQ(nightbench({"run", "s.yaml"}).code, 3);
  const Ended ended = nightbench({"submit", "s.yaml"});
  EXPECT_EQ(ended.code, 3);
  EXPECT_THAT(ended.err, HasSubstr("no coordinator"));
}

TEST_F(Commands, UsersTextCannotSteerTheTerminal) {
  const Ended ended = run(R"(name: "\e[31mred"
params: {engine: command, command: [sh, -c, 'echo "$0"; exit 1', "{x}"]}
matrix: {x: ["\e[2J", b]}
trials: 1)");
  std::string printed = ended.out + ended.err;
  for (const std::vector<std::string>& command : std::vector<std::vector<std::string>>{
           {"status"}, {"logs"}, {"query"}, {"plan", "s.yaml"}, {"show", "last"}}) {
    printed += nightbench(command).out;
  }
  EXPECT_THAT(printed, AllOf(HasSubstr("\\x1b[2J"), Not(HasSubstr("\x1b"))));
}

TEST_F(Commands, EngineCheckAndLogitsExposeTheComparison) {
  const Json checks = json(
      {"engine", "check", "--set", "precision=fp16", "--set", "attn_backend=flash", "--set", "prompt_len=5"});
  ASSERT_EQ(checks.size(), all_names<Architecture>().size());
  for (const Json& check : checks)
    EXPECT_LE(check.at("error").get<double>(), check.at("tolerance").get<double>());
  const auto logits = [&](const std::string& prefill) {
    return from_json_text<std::vector<double>>(nightbench({"engine", "logits", "--model", "random:tiny",
                                                           "--tokens", "1,2,3,4", "--prefill", prefill})
                                                   .out);
  };
  EXPECT_THAT(logits("1"),
              AllOf(testing::SizeIs(4096), testing::Pointwise(testing::DoubleNear(1e-4), logits("4"))));
}

TEST_F(Commands, EveryExampleIsAValidSweep) {
  std::map<std::string, size_t> points;
  for (const auto& entry :
       std::filesystem::directory_iterator(std::filesystem::absolute("sweeps/examples"))) {
    points[entry.path().stem()] = json({"plan", entry.path()}).size();
  }
  EXPECT_THAT(points, testing::IsSupersetOf(std::map<std::string, size_t>{{"kv-buckets", 4},
                                                                          {"static-vs-dynamic", 8},
                                                                          {"bucket-grid", 43},
                                                                          {"phases", 1},
                                                                          {"adaptive-policies", 26}}));
}

TEST_F(Commands, DoctorSaysWhetherThereIsEnergyToRead) {
  const Json findings = json({"doctor"});
  const auto energy =
      std::ranges::find_if(findings, [](const Json& finding) { return finding.at("check") == "energy"; });
  ASSERT_NE(energy, findings.end());
  const std::string obstacle = RaplMeter().obstacle();
  EXPECT_EQ(energy->at("detail"), obstacle.empty() ? "from RAPL" : obstacle);
}

TEST(Docs, NameEveryParameterMetricAndPreset) {
  const auto expect_named = [](const char* page, const std::string& name) {
    EXPECT_NE(read_file(page, 1 << 20).find("`" + name + "`"), std::string::npos)
        << page << " lacks " << name;
  };
  for (const std::string& name : parameter_names()) expect_named("docs/sweeps.md", name);
  for (const MetricDefinition& metric : known_metrics()) expect_named("docs/results.md", metric.name);
  for (const auto& preset : presets()) expect_named("docs/engines.md", preset.first);
}

}  // namespace nightbench
