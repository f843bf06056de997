#include "engine/model/gguf.h"

#include "base/digest.h"
#include "base/ranges.h"
#include "checkpoints/hashing.h"
#include "engine/cpu/cpu_backend.h"
#include "engine/measure/check.h"
#include "engine/model/tensor_hash.h"
#include "engine/reference/reference.h"
#include "tests/support/expect.h"
#include "tests/support/fixtures.h"
#include "tests/support/gguf_bytes.h"

namespace nightbench {

TEST(Gguf, HasItsTypeAndItsTensorsAndIsRefusedIfCutAnywhere) {
  const std::string file = gguf_bytes({{"a", "four"}, {"b", "12345678"}});
  const GgufFile gguf = parse_gguf(file);
  EXPECT_EQ(gguf.architecture, "llama");
  EXPECT_EQ(gguf.type, "Q4_K_M");
  EXPECT_EQ(gguf.tensors.at("b").bytes, "12345678");
  for (size_t size = 4; size < file.size(); ++size)
    EXPECT_THAT(error_of([&] { parse_gguf(std::string_view(file).substr(0, size)); }),
                HasSubstr("truncated"));
}

class GgufModel : public testing::Test {
 protected:
  Path saved(const std::string& bytes, const std::string& name = "m.gguf") const {
    write_file(folder.path() / name, bytes);
    return folder.path() / name;
  }

  static std::vector<double> logits_of(const Path& file) {
    const Model model = describe_model(read_config(file));
    return reference_logits(model, WeightFiles(file, model), {}, std::vector<Token>{0, 1, 0, 2, 3}, 4)
        .at(0)
        .logits;
  }
  std::string error_with(const std::function<void(TinyGguf&)>& change) const {
    TinyGguf gguf("llama");
    change(gguf);
    return error_of([&] { logits_of(saved(gguf.bytes())); });
  }

  ScratchFolder folder;
};

TEST_F(GgufModel, RunsAsItIsStoredWhateverThePrecision) {
  for (const std::string& architecture : keys_of(TinyGguf::own_keys())) {
    const Workload job(saved(TinyGguf(architecture).bytes()),
                       with_defaults({{"prompt_len", 20}, {"new_tokens", 3}}));
    const auto backend = make_cpu_backend(cpu_kernels(), folder.path());
    EXPECT_TRUE(check_against_reference(*backend, job).holds()) << architecture;
    EXPECT_EQ(to_json_text(number_types(*backend, job)),
              to_json_text(NumberTypes{"Q8_0", "int8", "fp16", "Q8_0"}));
  }
}

TEST_F(GgufModel, OfALlamaHasEachHeadsHalvesAlternating) {
  const TinyGguf gguf("llama");
  const Path file = saved(gguf.bytes());
  const Model model = describe_model(read_config(file));
  const WeightFiles files(file, model);
  const auto stored_row = [&](const char* tensor, size_t row) {
    return gguf.tensors.at(tensor).bytes.substr(34 * row, 34);
  };
  const auto read_row = [&](size_t row) {
    std::string bytes(34, 0);
    files.read_row_as(std::get<Linear>(model.step[2]).matrix, row, WeightType::q8_0,
                      reinterpret_cast<std::byte*>(bytes.data()));
    return bytes;
  };
  EXPECT_EQ(read_row(4 + 1), stored_row("blk.0.attn_q.weight", 4 + 2));
  EXPECT_EQ(read_row(8 + 2), stored_row("blk.0.attn_k.weight", 1));
  EXPECT_EQ(read_row(12 + 1), stored_row("blk.0.attn_v.weight", 1));
}

TEST_F(GgufModel, InPartsGivesTheSameLogitsAndNeedsThemAll) {
  TinyGguf gguf("gemma4");
  const std::vector<double> whole = logits_of(saved(gguf.bytes()));
  gguf.metadata["split.count"] = 2;
  const Path first = saved(GgufWriter::bytes(gguf.metadata, {}), "p-00001-of-00002.gguf");
  EXPECT_THAT(error_of([&] { logits_of(first); }), HasSubstr("p-00002-of-00002.gguf"));
  saved(GgufWriter::bytes({{"split.count", 2}}, gguf.tensors), "p-00002-of-00002.gguf");
  EXPECT_EQ(logits_of(first), whole);
  EXPECT_THAT(error_of([&] { logits_of(saved(gguf.bytes(), "renamed.gguf")); }), HasSubstr("one of 2 parts"));
  saved(gguf.bytes(), "p-00001-of-00002.gguf");
  EXPECT_THAT(error_of([&] { logits_of(first); }), HasSubstr("is in another part too"));
}

TEST_F(GgufModel, SaysWhatItLacksOrCannotRead) {
  const std::string name = "blk.1.ffn_up.weight";
  EXPECT_THAT(
      error_with([&](TinyGguf& gguf) { gguf.tensors[name] = {16, {6, 256}, std::string(6 * 66, 0)}; }),
      HasSubstr("tensor " + name + " is IQ2_XXS, and the native engine reads only F32, "));
  EXPECT_THAT(error_with([&](TinyGguf& gguf) { gguf.tensors.erase(name); }),
              HasSubstr("m.gguf: tensor " + name + " is missing"));
  EXPECT_THAT(error_with([&](TinyGguf& gguf) { gguf.tensors["blk.2.x"] = gguf.tensors[name]; }),
              HasSubstr("blk.2.x has no place"));
  for (const auto& [keys, said] : std::map<std::string, std::string>{
           {R"({"general.architecture": "mamba"})", "the GGUF architecture 'mamba'"},
           {R"({"llama.feed_forward_length": 7})", "has shape [6,32], but its header implies [7,32]"},
           {R"({"llama.block_count": null})", "llama.block_count is missing"},
           {R"({"llama.block_count": 4000000000})", "llama.block_count must be a whole number from 1 to"},
           {R"({"llama.rope.scaling.type": "longrope"})", "does not implement llama.rope.scaling.type"},
           {R"({"llama.attention.causal": false})", "does not implement llama.attention.causal"}}) {
    EXPECT_THAT(
        error_with([&change = keys](TinyGguf& gguf) { gguf.metadata.merge_patch(parse_json(change)); }),
        HasSubstr(said));
  }
}

// Whatever is accepted can be read to its last weight, which the sanitizers watch.
TEST_F(GgufModel, WithAnyByteOfItsHeaderChangedRunsOrGetsAnError) {
  Random random(19);
  size_t refused = 0;
  for (const std::string& architecture : keys_of(TinyGguf::own_keys())) {
    const std::string whole = TinyGguf(architecture).bytes();
    const size_t header = whole.rfind("token_embd.weight") + 50;
    for (int round = 0; round < 150; ++round) {
      std::string changed = whole;
      changed[random.below(header)] =
          static_cast<char>(random.below(2) == 0 ? random.below(8) : random.below(256));
      try {
        EXPECT_EQ(logits_of(saved(changed)).size(), 11);
      } catch (const Error& error) {
        EXPECT_THAT(error.what(),
                    testing::AnyOf(HasSubstr("m.gguf: "), HasSubstr("the native engine reads only")));
        ++refused;
      }
    }
  }
  EXPECT_THAT(refused, AllOf(testing::Gt(300), testing::Lt(600)));
}

TEST(TensorHash, IsTheSameHoweverTheTensorsAreSplitOrAnnotated) {
  const ScratchFolder folder;
  const auto hashes_of = [&](const std::string& name, const std::string& bytes) {
    write_file(folder.path() / name, bytes);
    const Checkpoint files = rehash_checkpoint(folder.path() / name);
    return std::pair(files.sha256, tensors_sha256(folder.path() / name, files, folder.path()));
  };
  const auto whole = hashes_of("m.gguf", gguf_bytes({{"a", "one"}, {"b", "two"}}));
  EXPECT_EQ(whole.second, sha256(sha256("one") + " I8 [3] a\n" + sha256("two") + " I8 [3] b\n"));

  write_file(folder.path() / "m-00002-of-00002.gguf", gguf_bytes({{"a", "one"}}));
  const auto split = hashes_of("m-00001-of-00002.gguf", gguf_bytes({{"b", "two"}}, "another title"));
  EXPECT_NE(split.first, whole.first);
  EXPECT_EQ(split.second, whole.second);

  EXPECT_NE(hashes_of("swapped.gguf", gguf_bytes({{"a", "two"}, {"b", "one"}})).second, whole.second);
  EXPECT_EQ(hashes_of("other.bin", "no weights that can be read").second, std::nullopt);
}

}  // namespace nightbench
