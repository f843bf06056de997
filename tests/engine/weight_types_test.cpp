#include "engine/model/weight_types.h"

#include <cmath>

#include "base/digest.h"
#include "base/files.h"
#include "base/json.h"
#include "tests/support/expect.h"

namespace nightbench {

// The fixture has a hash of what the gguf package makes of the same bytes. tests/external renews and checks
// it.
TEST(WeightTypes, DequantizeBitForBitAsTheGgufPackageDoes) {
  constexpr size_t kBlocks = 4096;
  const auto hashes = from_json_text<std::map<std::string, std::string>>(
      read_file("tests/engine/dequantized_blocks.json", 1 << 20));
  ASSERT_EQ(hashes.size() + 1, all_names<WeightType>().size());
  std::string bytes;
  for (size_t index = 0; bytes.size() < kBlocks * block_layout(WeightType::q6_k).bytes; ++index) {
    const std::string digits = sha256(std::to_string(index));
    for (size_t at = 0; at < digits.size(); at += 2)
      bytes += static_cast<char>(std::stoi(digits.substr(at, 2), nullptr, 16));
  }
  for (const auto& [name, hash] : hashes) {
    const auto type = parse_name<WeightType>(name);
    std::vector<float> values(kBlocks * block_layout(type).weights);
    dequantize(type, bytes.data(), values);
    std::ranges::replace_if(values, [](float value) { return std::isnan(value); }, 1.0F);
    EXPECT_EQ(sha256({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)}), hash)
        << name;
  }
}

}  // namespace nightbench
