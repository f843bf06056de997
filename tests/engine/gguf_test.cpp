#include "engine/model/gguf.h"

#include "base/digest.h"
#include "checkpoints/hashing.h"
#include "engine/model/tensor_hash.h"
#include "tests/support/expect.h"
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
