#include "base/digest.h"
#include "base/json.h"
#include "engine/model/presets.h"
#include "engine/model/weight_files.h"
#include "tests/support/expect.h"
#include "tests/support/fixtures.h"
#include "tests/support/random_model.h"

namespace nightbench {

class WeightFilesTest : public testing::Test {
 protected:
  using Tensors = std::map<std::string, Tensor>;

  WeightFilesTest() {
    write_model(folder.path(), check_config(Architecture::llama));
    bytes = read_file(file(), 1 << 24);
    tensors = parse_safetensors(bytes);
  }

  Path file(const std::string& name = "model.safetensors") const { return folder.path() / name; }

  void save(const Tensors& saved, const std::string& name = "model.safetensors") const {
    Json header = Json::object();
    std::string data;
    for (const auto& [key, tensor] : saved) {
      header[key] = {{"dtype", tensor.dtype},
                     {"shape", tensor.shape},
                     {"data_offsets", {data.size(), data.size() + tensor.bytes.size()}}};
      data += tensor.bytes;
    }
    const std::string text =
        header.dump() + (header.dump().size() % 2 == 0 ? " " : "");  // so that no tensor is aligned
    const uint64_t size = text.size();
    write_file(file(name), std::string(reinterpret_cast<const char*>(&size), sizeof size) + text + data);
  }

  std::vector<float> all_values() const {
    const Model model = describe_model(read_config(folder.path()));
    const WeightFiles files(folder.path(), model);
    std::vector<float> values;
    for (WeightId id = 0; id < model.weights.size(); ++id) {
      std::vector<float> row(model.weights[id].columns);
      for (size_t index = 0; index < model.weights[id].rows && !model.weights[id].parts.empty(); ++index) {
        files.read_row(id, index, row);
        values.insert(values.end(), row.begin(), row.end());
      }
    }
    return values;
  }
  std::string load_error() const {
    return error_of([&] { all_values(); });
  }

  ScratchFolder folder;
  std::string bytes;
  Tensors tensors;
  const std::string norm = "model.norm.weight";
};

TEST_F(WeightFilesTest, ShardsBareNamesAndSavedConstantsGiveTheSameWeights) {
  const std::vector<float> expected = all_values();
  std::filesystem::remove(file());
  std::map<std::string, Tensors> shards;
  Json index;
  tensors["model.layers.0.self_attn.rotary_emb.inv_freq"] = tensors[norm];
  for (const auto& [name, tensor] : tensors) {
    const std::string shard = fmt::format("{}.safetensors", name.size() % 2);
    shards[shard][name.substr(6)] = tensor;
    index["weight_map"][name.substr(6)] = shard;
  }
  for (const auto& [name, shard] : shards) save(shard, name);
  EXPECT_THAT(load_error(), HasSubstr("several .safetensors files"));
  write_file(file("model.safetensors.index.json"), index.dump());
  EXPECT_EQ(all_values(), expected);
  std::filesystem::remove(file("1.safetensors"));
  EXPECT_THAT(load_error(), AllOf(HasSubstr("1.safetensors is missing"), HasSubstr("tensor ")));
}

TEST_F(WeightFilesTest, ATruncatedFileNamesItselfAndTheTensor) {
  write_file(file(), bytes.substr(0, bytes.size() - 1));
  EXPECT_THAT(load_error(), AllOf(HasSubstr(file()), HasSubstr("tensor " + norm), HasSubstr("truncated")));
  for (const size_t size : {0U, 5U, 100U}) {
    write_file(file(), bytes.substr(0, size));
    EXPECT_THAT(load_error(), AllOf(HasSubstr(file()), HasSubstr("truncated")));
  }
  write_file(file(), "version https://git-lfs.github.com/spec/v1\n");
  EXPECT_THAT(load_error(), HasSubstr("git lfs pull"));
}

TEST_F(WeightFilesTest, AnInconsistentFileNamesItselfAndTheTensor) {
  const auto error_after = [&](const std::function<void(Tensors&)>& change) {
    Tensors changed = tensors;
    change(changed);
    save(changed);
    EXPECT_THAT(load_error(), HasSubstr(file()));
    return load_error();
  };
  EXPECT_THAT(error_after([&](Tensors& all) { all.erase(norm); }), HasSubstr(norm + " is missing"));
  EXPECT_THAT(error_after([&](Tensors& all) { all[norm].shape = {27, 2}; }),
              HasSubstr(norm + " has shape [27,2], but config.json implies [54]"));
  EXPECT_THAT(error_after([&](Tensors& all) { all[norm].shape = {55}; }),
              HasSubstr(norm + ": F32 of shape [55] takes 220 bytes"));
  EXPECT_THAT(error_after([&](Tensors& all) { all[norm].dtype = "I32"; }), HasSubstr(norm + " is I32"));
  EXPECT_THAT(error_after([&](Tensors& all) { all["model.layers.2.x"] = all[norm]; }),
              HasSubstr("layers.2.x has no place"));
  EXPECT_THAT(error_after([&](Tensors& all) { all["lm_head.weight"] = all[norm]; }),
              HasSubstr("lm_head.weight differs"));
}

TEST_F(WeightFilesTest, AMangledHeaderNeverPointsOutsideTheFile) {
  save({{norm, tensors[norm]}, {"b", tensors[norm]}});
  const std::string whole = read_file(file(), 1 << 20);
  Random random(7);
  int refused = 0;
  for (int i = 0; i < 2000; ++i) {
    const std::string text = mutated(whole.substr(0, 140), random, "0123456789-e[],\"") + whole.substr(140);
    try {
      for (const auto& entry : parse_safetensors(text))
        ASSERT_LE(entry.second.bytes.data() + entry.second.bytes.size(), text.data() + text.size());
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 1000);
}

// Results are tied to these hashes, so they must be the same on every platform and in every release.
TEST(RandomWeights, NeverChange) {
  const ScratchFolder folder;
  std::string configs;
  for (const char* name : {"tiny", "dim256", "smollm2-135m", "gpt2", "llama-1b", "llama-8b"})
    configs += presets().at(name);
  EXPECT_EQ(short_hash(configs), "02553cd0d92f16dc");
  EXPECT_EQ(short_hash(presets().at("adaptive-103m")), "4d62dd2c20a40ffe");
  write_model(folder.path(), presets().at("tiny"));
  EXPECT_EQ(short_hash(read_file(folder.path() / "model.safetensors", 1 << 24)), "1369360832ac4484");
}

}  // namespace nightbench
