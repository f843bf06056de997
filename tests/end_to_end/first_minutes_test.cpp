#include "base/folders.h"
#include "cli/guide.h"
#include "machine/processes/process.h"
#include "tests/checkpoints/fake_hub.h"
#include "tests/support/program.h"

namespace nightbench {

using FirstMinutes = EndToEnd;

TEST_F(FirstMinutes, OneLineRunsAndItsSavedFileMakesTheSamePoints) {
  std::filesystem::create_directory(path("sweeps"));
  const std::vector<std::string> line = {"run",      "random:tiny",  "batch=1,2",
                                         "trials=1", "new_tokens=2", "warmup=0",
                                         "reruns=0", "--save",       "sweeps/s.yaml"};
  const Ended ended = nightbench(line);
  ASSERT_EQ(ended.code, 0) << ended.err;
  std::vector<std::string> planned;
  for (const Json& point : json({"plan", "sweeps/s.yaml"}))
    planned.push_back("tiny|" + point.at("point_id").get<std::string>());
  EXPECT_THAT(rows("SELECT sweep_name, point_id FROM results"),
              AllOf(testing::SizeIs(2), testing::UnorderedElementsAreArray(planned)));
  EXPECT_EQ(json({"plan", "sweeps/s.yaml", "batch=1,2,3"}).size(), 3);
  EXPECT_THAT(nightbench({"plan", "sweeps/s.yaml", "trials=100"}).out,
              HasSubstr("going by earlier jobs of 2 of 2 points"));
  EXPECT_THAT(nightbench({"plan", "sweeps/s.yaml", "batch=1,64"}).out, HasSubstr("should take at least"));
  EXPECT_THAT(nightbench({"plan", "engine=command", "command=./b,x", "--save", "sweeps/b.yaml"}).err,
              HasSubstr("in the working folder"));
  EXPECT_THAT(nightbench({"plan", "random:tiny", "--save", "sweeps/s.yaml"}).err,
              HasSubstr("exists already"));
  EXPECT_THAT(nightbench({"plan", "random:tiny", "bacth=1", "--save", "bad.yaml"}).err, HasSubstr("bacth"));
  EXPECT_EQ(read("bad.yaml"), "");
  EXPECT_THAT(nightbench({"run", "org/name"}).err, HasSubstr("write hf:org/name"));

  const std::vector<std::string> csv = split(nightbench({"query", "batch=2", "--format", "csv"}).out, '\n');
  EXPECT_THAT(csv.at(0), AllOf(testing::StartsWith("params,"), HasSubstr(",params.batch,")));
  EXPECT_THAT(csv.at(1), HasSubstr(",flash,2,"));
}

TEST_F(FirstMinutes, EachCommandIsUnderATaskAndItsExampleUsesItsOwnOptions) {
  const std::string help = nightbench({"--help"}).out;
  for (const GuideSection& section : guide()) {
    const size_t heading = help.find(section.task + ":");
    ASSERT_NE(heading, std::string::npos) << section.task;
    for (const GuideEntry& entry : section.entries) {
      std::vector<std::string> words = split(entry.command, ' ');
      EXPECT_LT(help.find("\n  " + words[0] + " ", heading), help.find("\n\n", heading)) << entry.command;
      words.emplace_back("--help");
      const std::string own = nightbench(words).out;
      const size_t example = own.find("Example:");
      EXPECT_NE(own.find("nightbench " + entry.command, example), std::string::npos) << entry.command;
      for (const std::string& word : split(entry.example, ' ')) {
        if (word.starts_with("--")) {
          EXPECT_LT(own.find(split(word, '\n').front() + " "), example) << word;
        }
      }
    }
  }
}

TEST_F(FirstMinutes, PlanSaysWhatWillNotFitAndWhatItWouldDownload) {
  FakeHub hub;
  hub.with([](FakeHub::State& state) {
    state.files["config.json"] =
        R"({"model_type": "llama", "hidden_size": 65536, "intermediate_size": 65536, "num_hidden_layers": 200,
      "num_attention_heads": 512, "num_key_value_heads": 8, "vocab_size": 1024, "tie_word_embeddings": true})";
    state.files["model.safetensors"] = std::string(2'000'000, 'x');
  });
  const std::vector<std::string> variables = {"HF_HUB_OFFLINE=0", "HF_ENDPOINT=" + hub.endpoint(),
                                              "HF_HOME=" + path("hub").native()};
  const Ended ended = start({"plan", "hf:org/model", "random:tiny", "device=cpu"}, variables)->wait();
  EXPECT_THAT(ended.out, AllOf(HasSubstr("Too large: 1 of 2 points"),
                               testing::ContainsRegex("B to download for hf:org/model")))
      << ended.err;
  EXPECT_THAT(hub.with([](FakeHub::State& state) { return state.downloads; }),
              Not(testing::Contains(HasSubstr("safetensors"))));

  const Json points = parse_json(
      start({"plan", "hf:org/model", "precision=bf16", "max_sequence_len=1000", "--format", "json"},
            variables)
          ->wait()
          .out);
  const double matrices = 65536.0 * (200 * (5 * 65536 + 2 * 1024) + 1024);
  const double cache = 200 * 2 * 1024 * 1000;
  EXPECT_EQ(points.at(0).at("memory_bytes"), 2 * (matrices + cache) + 4 * 65536.0 * 401);
  EXPECT_THAT(nightbench({"plan", "hf:org/other"}).err, HasSubstr("the size of hf:org/other is not known"));
}

TEST_F(FirstMinutes, AGpuThatHasNoEngineIsNotPassedOverInSilence) {
  std::filesystem::create_directory(path("bare"));
  for (const char* program : {"nightbench", "nightbench-engine", "nightbench-supervisor"})
    std::filesystem::copy_file(program_folder() / program, path("bare") / program);
  const std::string line = fmt::format(
      "FAKE_GPUS=1 CUDA_VISIBLE_DEVICES=0 LD_LIBRARY_PATH={0} DYLD_LIBRARY_PATH={0} bare/nightbench run "
      "random:tiny "
      "trials=1 new_tokens=2 warmup=0 reruns=0 --db bare.db",
      shell_quoted(program_folder() / "fakes"));
  const auto said = [&](const std::string& more) {
    return run_process({{"sh", "-c", line + more}, path(""), "/dev/null", {}, 60}, Wakeup()).log;
  };
  EXPECT_THAT(said(""), HasSubstr("device: auto means the CPU here, not the Card 0"));
  EXPECT_THAT(said(" device=cpu"), AllOf(HasSubstr("1 point"), Not(HasSubstr("device: auto"))));

  write_file(path("bare/nightbench-engine-cuda"), "#!/bin/sh\nexit 127\n");
  std::filesystem::permissions(path("bare/nightbench-engine-cuda"), std::filesystem::perms::owner_all);
  EXPECT_THAT(said(""), AllOf(HasSubstr("cannot load cuBLAS"), HasSubstr("1 ok")));
}

}  // namespace nightbench
