#include "checkpoints/hub.h"

#include <cstdlib>

#include "base/ranges.h"
#include "checkpoints/model_reference.h"
#include "tests/checkpoints/fake_hub.h"
#include "tests/support/expect.h"

namespace nightbench {

class Hub : public testing::Test {
 protected:
  using State = FakeHub::State;

  Hub() {
    hub->with([&](State& state) { state.files = {{"config.json", "{}"}, {"model.safetensors", weights}}; });
  }

  PinnedModel fetch(const std::string& revision = "main", const std::string& repository = "org/model") {
    return fetch_model("hf:" + repository + "@" + revision);
  }
  PinnedModel fetch_model(const std::string& model) {
    return fetch_from_hub(
        ModelReference::parse(model), settings, FileHashes(folder.path()),
        [&](const std::string& line) { told += line; },
        [&](const std::string&, int64_t done, int64_t) { last_progress = done; });
  }
  std::vector<std::string> downloads() {
    return hub->with([](State& state) { return std::exchange(state.downloads, {}); });
  }
  Path blob() const { return settings.cache / "models--org--model/blobs" / sha256(weights); }

  const std::string weights = std::string(1000, 'w') + "end";
  ScratchFolder folder;
  std::optional<FakeHub> hub{std::in_place};
  HubSettings settings{hub->endpoint(), std::nullopt, folder.path() / "hub", false};
  std::string told;
  int64_t last_progress = 0;
};

TEST_F(Hub, PinsTheRevisionAndFillsTheStandardCacheOnce) {
  const PinnedModel pinned = fetch();
  EXPECT_EQ(pinned.checkpoint->sha256, sha256(weights));
  EXPECT_EQ(pinned.checkpoint->revision, FakeHub::kCommit);
  EXPECT_EQ(pinned.path, settings.cache / "models--org--model/snapshots" / FakeHub::kCommit);
  EXPECT_EQ(std::filesystem::read_symlink(Path(pinned.path) / "model.safetensors"),
            "../../blobs/" + sha256(weights));
  EXPECT_EQ(try_read_file(settings.cache / "models--org--model/refs/main"), FakeHub::kCommit);
  EXPECT_EQ(last_progress, 1003);
  EXPECT_THAT(downloads(), ElementsAre("config.json from 0", "model.safetensors from 0"));
  EXPECT_EQ(fetch(FakeHub::kCommit).path, pinned.path);
  EXPECT_THAT(downloads(), testing::IsEmpty());
}

TEST_F(Hub, ResumesAfterEachBrokenConnection) {
  hub->with([](State& state) { state.cut_after = 400; });
  EXPECT_EQ(fetch().checkpoint->sha256, sha256(weights));
  EXPECT_THAT(downloads(), ElementsAre("config.json from 0", "model.safetensors from 0",
                                       "model.safetensors from 400", "model.safetensors from 800"));
}

TEST_F(Hub, ResumesWhatAnEarlierRunLeftOrStartsAgainIfThatIsBad) {
  const auto downloads_after = [&](const std::string& left) {
    std::filesystem::remove_all(settings.cache);
    make_folders(blob().parent_path());
    write_file(blob().native() + ".incomplete", left);
    EXPECT_EQ(fetch().checkpoint->sha256, sha256(weights));
    return join(downloads(), ", ");
  };
  EXPECT_EQ(downloads_after("www"), "config.json from 0, model.safetensors from 3");
  EXPECT_EQ(downloads_after("bad"), "config.json from 0, model.safetensors from 3, model.safetensors from 0");
  hub->with([](State& state) { state.ignores_ranges = true; });
  EXPECT_EQ(downloads_after("www"), "config.json from 0, model.safetensors from 0");
}

TEST_F(Hub, KeepsNoDamagedDownloadAndMendsADamagedCache) {
  hub->with([](State& state) { state.corrupts = true; });
  EXPECT_THAT(error_of([&] { fetch(); }), HasSubstr("model.safetensors arrived damaged"));
  EXPECT_FALSE(std::filesystem::exists(blob()));
  hub->with([](State& state) { state.corrupts = false; });
  fetch();
  write_file(blob(), "rotten");
  settings.offline = true;
  EXPECT_THAT(error_of([&] { fetch(); }), HasSubstr("damaged in the cache"));
  settings.offline = false;
  EXPECT_EQ(fetch().checkpoint->sha256, sha256(weights));
}

TEST_F(Hub, AGatedModelNeedsTheTokenWhichGoesOnlyToTheHub) {
  hub->with([](State& state) { state.token = "secret"; });
  EXPECT_THAT(error_of([&] { fetch(); }), AllOf(HasSubstr("gated"), HasSubstr("HF_TOKEN")));
  settings.token = "secret";
  EXPECT_EQ(fetch().checkpoint->sha256, sha256(weights));
  EXPECT_FALSE(hub->with([](State& state) { return state.store_saw_token; }));
}

TEST_F(Hub, UsesTheCacheAloneWhenOfflineOrCutOff) {
  settings.offline = true;
  EXPECT_THAT(error_of([&] { fetch(); }), HasSubstr("HF_HUB_OFFLINE"));
  settings.offline = false;
  fetch();
  hub.reset();
  settings.offline = true;
  EXPECT_EQ(fetch().checkpoint->revision, FakeHub::kCommit);
  EXPECT_EQ(told, "");
  settings.offline = false;
  EXPECT_EQ(fetch().checkpoint->revision, FakeHub::kCommit);
  EXPECT_THAT(told, HasSubstr("using the cached commit"));
}

TEST_F(Hub, FetchesShardsAndFollowsARenamedModel) {
  hub->with([](State& state) {
    state.files = {
        {"config.json", "{}"},
        {"model.safetensors.index.json", R"({"weight_map": {"a": "2.safetensors", "b": "1.safetensors"}})"},
        {"1.safetensors", "one"},
        {"2.safetensors", "two"}};
  });
  EXPECT_EQ(fetch("main", "old-name").checkpoint->sha256,
            sha256(sha256("one") + "  1.safetensors\n" + sha256("two") + "  2.safetensors\n"));
}

TEST_F(Hub, NamesWhatIsMissingOrUnsafe) {
  EXPECT_THAT(error_of([&] { fetch("v9"); }), HasSubstr("no such model or revision"));
  hub->with([](State& state) { state.files.erase("model.safetensors"); });
  EXPECT_THAT(error_of([&] { fetch(); }), HasSubstr("has no model.safetensors and no pytorch_model.bin"));
  hub->with([](State& state) {
    state.files["model.safetensors.index.json"] = R"({"weight_map": {"a": "../out.safetensors"}})";
  });
  EXPECT_THAT(error_of([&] { fetch(); }), HasSubstr("not a file of this folder"));
  for (const char* model : {"hf:", "hf:../x", "hf:a/b/c", "hf:a/b@../c", "hf:a/b?x", "hf:a/b@"}) {
    EXPECT_THAT(error_of([&] { ModelReference::parse(model); }), HasSubstr("hf:ORG/NAME")) << model;
  }
}

TEST_F(Hub, FindsAGgufByItsQuantizationOrItsFileWithAllItsParts) {
  hub->with([](State& state) {
    state.files.clear();
    for (const char* name : {"m-Q4_K.gguf", "m-UD-Q4_K_M.gguf", "Q4_K_M/m-Q4_K_M-00001-of-00002.gguf",
                             "Q4_K_M/m-Q4_K_M-00002-of-00002.gguf", "m.f16.gguf", "m.bf16.gguf",
                             "mmproj-F16.gguf", "a-Q8_0.gguf", "b-Q8_0.gguf"})
      state.files[name] = name;
  });
  const auto files_of = [&](const std::string& model) {
    return mapped(fetch_model(model).checkpoint->files, &CheckpointFile::name);
  };
  for (const char* model : {"hf:org/model:Q4_K_M", "hf:org/model:q4_k_m@main",
                            "hf:org/model/Q4_K_M/m-Q4_K_M-00002-of-00002.gguf"})
    EXPECT_THAT(files_of(model), ElementsAre("m-Q4_K_M-00001-of-00002.gguf", "m-Q4_K_M-00002-of-00002.gguf"));
  EXPECT_THAT(downloads(), testing::SizeIs(2));
  EXPECT_THAT(files_of("hf:org/model:F16"), ElementsAre("m.f16.gguf"));
  EXPECT_THAT(files_of("hf:org/model:UD-Q4_K_M"), ElementsAre("m-UD-Q4_K_M.gguf"));
  EXPECT_THAT(error_of([&] { files_of("hf:org/model:Q8_0"); }), HasSubstr("a-Q8_0.gguf, b-Q8_0.gguf"));
  EXPECT_THAT(error_of([&] { files_of("hf:org/model:Q5_K_M"); }), HasSubstr("has no Q5_K_M; its GGUFs are"));
  EXPECT_THAT(error_of([&] { fetch(); }), HasSubstr("hf:org/model:Q4_K_M"));

  const Checkpoint online = fetch_model("hf:org/model:Q4_K_M").checkpoint.value();
  settings.offline = true;
  EXPECT_EQ(fetch_model("hf:org/model:Q4_K_M").checkpoint->sha256, online.sha256);
  EXPECT_EQ(fetch_model(ModelReference::on_hub(online).value()).checkpoint->sha256, online.sha256);
  std::filesystem::remove_all(Path(fetch_model("hf:org/model:Q4_K_M").path).parent_path());
  EXPECT_THAT(error_of([&] { files_of("hf:org/model:Q4_K_M"); }), HasSubstr("is not in"))
      << "UD is another mix";
}

TEST_F(Hub, UsesABlobThatLinksOnToAFileOfAnotherName) {
  fetch();
  downloads();
  const Path shared = settings.cache / "blobs" / sha256("its Xet hash");
  make_folders(shared.parent_path());
  std::filesystem::rename(blob(), shared);
  std::filesystem::create_symlink(shared, blob());
  for (const bool offline : {false, true}) {
    settings.offline = offline;
    EXPECT_EQ(fetch().checkpoint->sha256, sha256(weights));
  }
  EXPECT_THAT(downloads(), testing::IsEmpty());
  write_file(shared, "rotten");
  EXPECT_THAT(error_of([&] { fetch(); }), HasSubstr("damaged in the cache"));
}

TEST_F(Hub, WaitsAsItIsToldWhenItAsksTooOften) {
  hub->with([](State& state) { state.limits = {"Retry-After: 2"}; });
  EXPECT_EQ(fetch().checkpoint->sha256, sha256(weights));
  EXPECT_THAT(told, HasSubstr("(429); waiting 2"));
  hub->with([](State& state) { state.limits = {R"(RateLimit: "api";r=0;t=3600)"}; });
  EXPECT_THAT(error_of([&] { fetch_model("hf:org/model:Q8_0"); }), HasSubstr("try again in 1h"));
}

TEST_F(Hub, TakesItsSettingsFromTheUsualVariables) {
  write_file(folder.path() / "token", "from-file\n");
  ::setenv("HF_HOME", folder.path().c_str(), 1);
  ::setenv("HF_ENDPOINT", (hub->endpoint() + "/").c_str(), 1);
  const HubSettings read = HubSettings::from_environment();
  ::setenv("HF_TOKEN", "from-variable", 1);
  EXPECT_EQ(HubSettings::from_environment().token, "from-variable");
  for (const char* name : {"HF_HOME", "HF_ENDPOINT", "HF_TOKEN"}) ::unsetenv(name);
  EXPECT_EQ(read.cache, folder.path() / "hub");
  EXPECT_EQ(read.token, "from-file");
  EXPECT_EQ(read.endpoint, hub->endpoint());
  EXPECT_TRUE(read.offline);
}

TEST(Hashes, AreRememberedUntilTheFileChangesEvenUnderItsOldDate) {
  const ScratchFolder folder;
  const Path file = folder.path() / "weights";
  const FileHashes hashes(folder.path());
  write_file(file, "before");
  ASSERT_TRUE(eventually([&] {
    return hashes.hash(file).sha256 == sha256("before") && std::filesystem::exists(folder.path() / "hashes");
  }));
  // A planted entry shows that the file is not read again.
  write_file(std::filesystem::directory_iterator(folder.path() / "hashes")->path(),
             sha256("planted") + " " + file_stamp(file));
  EXPECT_EQ(hashes.hash(file).sha256, sha256("planted"));
  const auto date = std::filesystem::last_write_time(file);
  write_file(file, "after!");
  std::filesystem::last_write_time(file, date);
  EXPECT_EQ(hashes.hash(file).sha256, sha256("after!"));
}

}  // namespace nightbench
