#include "core/gguf_names.h"

#include <algorithm>
#include <cstdlib>
#include <map>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"

namespace nightbench {

bool names_gguf(std::string_view model) {
  if (!model.starts_with("hf:")) return !model.starts_with("random:") && lowercase(model).ends_with(".gguf");
  return model.find(':', 3) != std::string_view::npos ||
         lowercase(model.substr(0, model.find('@'))).ends_with(".gguf");
}

std::vector<std::string> gguf_parts(const std::string& name) {
  constexpr size_t kEnding = std::string_view("-00001-of-00002.gguf").size();
  if (name.size() < kEnding) return {name};
  const std::string stem = name.substr(0, name.size() - kEnding);
  const auto part = [&](int index, int count) {
    return fmt::format("{}-{:05}-of-{:05}.gguf", stem, index, count);
  };
  const auto number_at = [&](size_t place) {
    return static_cast<int>(std::strtol(name.substr(stem.size() + place, 5).c_str(), nullptr, 10));
  };
  const int count = number_at(10);
  if (number_at(1) < 1 || number_at(1) > count || name != part(number_at(1), count)) return {name};
  std::vector<std::string> parts;
  for (int index = 1; index <= count; ++index) parts.push_back(part(index, count));
  return parts;
}

const std::vector<GgufType>& gguf_types() {
  static const std::vector<GgufType> table = {{0, "F32"},
                                              {1, "F16"},
                                              {2, "Q4_0"},
                                              {3, "Q4_1"},
                                              {7, "Q8_0"},
                                              {8, "Q5_0"},
                                              {9, "Q5_1"},
                                              {10, "Q2_K", "Q2_K - Medium"},
                                              {11, "Q3_K_S", "Q3_K - Small"},
                                              {12, "Q3_K_M", "Q3_K - Medium"},
                                              {13, "Q3_K_L", "Q3_K - Large"},
                                              {14, "Q4_K_S", "Q4_K - Small"},
                                              {15, "Q4_K_M", "Q4_K - Medium"},
                                              {16, "Q5_K_S", "Q5_K - Small"},
                                              {17, "Q5_K_M", "Q5_K - Medium"},
                                              {18, "Q6_K"},
                                              {19, "IQ2_XXS", "IQ2_XXS - 2.0625 bpw"},
                                              {20, "IQ2_XS", "IQ2_XS - 2.3125 bpw"},
                                              {21, "Q2_K_S", "Q2_K - Small"},
                                              {22, "IQ3_XS", "IQ3_XS - 3.3 bpw"},
                                              {23, "IQ3_XXS", "IQ3_XXS - 3.0625 bpw"},
                                              {24, "IQ1_S", "IQ1_S - 1.5625 bpw"},
                                              {25, "IQ4_NL", "IQ4_NL - 4.5 bpw"},
                                              {26, "IQ3_S", "IQ3_S - 3.4375 bpw"},
                                              {27, "IQ3_M", "IQ3_S mix - 3.66 bpw"},
                                              {28, "IQ2_S", "IQ2_S - 2.5 bpw"},
                                              {29, "IQ2_M", "IQ2_M - 2.7 bpw"},
                                              {30, "IQ4_XS", "IQ4_XS - 4.25 bpw"},
                                              {31, "IQ1_M", "IQ1_M - 1.75 bpw"},
                                              {32, "BF16"},
                                              {36, "TQ1_0", "TQ1_0 - 1.69 bpw ternary"},
                                              {37, "TQ2_0", "TQ2_0 - 2.06 bpw ternary"},
                                              {38, "MXFP4_MOE", "MXFP4 MoE"},
                                              {39, "NVFP4"},
                                              {40, "Q1_0"},
                                              {41, "Q2_0"}};
  return table;
}

std::string gguf_type_in(std::string_view description) {
  const std::vector<std::string> words = split(description, ' ');
  const auto found = std::ranges::find_if(words, [](const std::string& word) {
    const size_t digit = word.find_first_of("0123456789");
    return digit != std::string::npos &&
           is_any_of(word.substr(0, digit), "F", "BF", "Q", "IQ", "TQ", "MXFP", "NVFP");
  });
  if (found == words.end()) return "";
  std::string type = found->substr(0, found->find(','));
  const std::string rest = join({found + 1, words.end()}, " ");
  // llama.cpp describes these otherwise than llama-quantize names them.
  if (type == "Q2_K" && rest.starts_with("- Medium")) return type;
  if (type == "IQ3_S" && rest.starts_with("mix")) return "IQ3_M";
  static const std::map<std::string, std::string> endings = {
      {"- Extra small", "_XS"}, {"- Small", "_S"}, {"- Medium", "_M"}, {"- Large", "_L"}, {"MoE", "_MOE"}};
  for (const auto& [described, ending] : endings) {
    if (rest.starts_with(described)) type += ending;
  }
  return type;
}

std::optional<Precision> precision_of_gguf_type(std::string_view type) {
  const auto starts = [&](auto... prefixes) { return (type.starts_with(prefixes) || ...); };
  if (starts("F32")) return Precision::fp32;
  if (starts("F16")) return Precision::fp16;
  if (starts("BF16")) return Precision::bf16;
  if (starts("Q8")) return Precision::int8;
  return starts("Q4", "IQ4") ? std::optional(Precision::int4) : std::nullopt;
}

}  // namespace nightbench
