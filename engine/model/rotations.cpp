#include "engine/model/rotations.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace nightbench {
namespace {

// Llama 3 leaves short wavelengths alone, slows long ones by `factor`, and blends those between.
void scale_as_llama3(ConfigKeys& rope, double context, Rotation& rotation) {
  const double factor = rope.positive("factor");
  const double low = rope.positive("low_freq_factor");
  const double high = rope.positive("high_freq_factor");
  if (high <= low) throw input_error("high_freq_factor must be above low_freq_factor");
  for (float& frequency : rotation.frequencies) {
    const double turns = context * frequency / (2 * std::numbers::pi);
    const double kept = std::clamp((turns - low) / (high - low), 0.0, 1.0);
    frequency = static_cast<float>(std::lerp(frequency / factor, double{frequency}, kept));
  }
}

// YaRN blends by a pair's index, from the pair that turns beta_fast times in the original context to the one
// that turns beta_slow times. It also makes attention sharper.
void scale_as_yarn(ConfigKeys& rope, double theta, double context, double factor, Rotation& rotation) {
  const auto unless_zero = [&](const char* key, double fallback) {
    return rope.get<double>(key).value_or(0) == 0 ? fallback : rope.positive(key);
  };
  const auto pairs = static_cast<double>(rotation.frequencies.size());
  const auto pair_that_turns = [&](double times) {
    return pairs * std::log(context / (times * 2 * std::numbers::pi)) / std::log(theta);
  };
  if (theta <= 1) throw input_error("YaRN needs a rope_theta above 1");
  double low = pair_that_turns(unless_zero("beta_fast", 32));
  double high = pair_that_turns(unless_zero("beta_slow", 1));
  const bool truncates = rope.flag("truncate", true);
  low = std::max(truncates ? std::floor(low) : low, 0.0);
  high = std::min(truncates ? std::ceil(high) : high, 2 * pairs - 1);
  if (low == high) high += 0.001;
  for (size_t i = 0; i < rotation.frequencies.size(); ++i) {
    const double slowed = std::clamp((static_cast<double>(i) - low) / (high - low), 0.0, 1.0);
    rotation.frequencies[i] *= static_cast<float>(std::lerp(1.0, 1 / factor, slowed));
  }

  const auto gain = [&](double weight) { return 1 + 0.1 * weight * std::log(std::max(factor, 1.0)); };
  const double own = unless_zero("mscale", 0);
  const double all = unless_zero("mscale_all_dim", 0);
  rotation.gain = static_cast<float>(
      rope.positive("attention_factor", own > 0 && all > 0 ? gain(own) / gain(all) : gain(1)));
}

// The object that describes the rotation, in any of the spellings of transformers 4 and 5.
Json rope_object(ConfigKeys& keys, Architecture architecture, bool has_window) {
  using enum Architecture;
  const Json* current = keys.find("rope_parameters");
  const Json* old = keys.find("rope_scaling");
  for (const char* key : {"rope_parameters", "rope_scaling"})
    keys.within(key);  // checks that it is an object
  const char* kind = has_window ? "sliding_attention" : "full_attention";
  if (architecture == gemma4_text) {
    if (current == nullptr && old == nullptr) {
      return has_window
                 ? Json{{"rope_theta", 1e4}}
                 : Json{{"rope_type", "proportional"}, {"partial_rotary_factor", 0.25}, {"rope_theta", 1e6}};
    }
    if (old != nullptr) keys.refuse("rope_scaling");
    if (!current->contains(kind)) keys.refuse("rope_parameters");
    return current->at(kind);
  }
  if (architecture == gemma3_text) {
    Json rope = {{"rope_theta", has_window ? keys.positive("rope_local_base_freq", 1e4)
                                           : keys.positive("rope_theta", 1e6)}};
    if (current != nullptr && current->contains(kind) && current->at(kind).is_object())
      rope.update(current->at(kind));
    if (old != nullptr && !has_window) rope.update(*old);
    return rope;
  }
  if (old != nullptr && current != nullptr && *old != *current)
    throw input_error("rope_scaling and rope_parameters disagree");
  if (old != nullptr || current != nullptr) return old != nullptr ? *old : *current;
  if (architecture != gpt_oss) return Json::object();
  return {
      {"rope_type", "yarn"}, {"factor", 32}, {"truncate", false}, {"original_max_position_embeddings", 4096}};
}

double usual_theta(Architecture architecture) {
  if (architecture == Architecture::gpt_oss) return 150'000;
  return architecture == Architecture::mixtral ? 1e6 : 1e4;
}

}  // namespace

Rotation read_rotation(ConfigKeys& keys, Architecture architecture, size_t head_size, bool has_window) {
  using enum Architecture;
  const Json object = rope_object(keys, architecture, has_window);
  ConfigKeys rope(object, keys.find("rope_scaling") != nullptr ? "rope_scaling." : "rope_parameters.");
  const std::string old_type = rope.get<std::string>("type").value_or("default");
  const std::string type = rope.get<std::string>("rope_type").value_or(old_type);

  // transformers turns a part of a head only for Qwen3.5, and for any model under the type `proportional`.
  const bool is_partial = architecture == qwen3_5_text || architecture == qwen3_5_moe_text;
  if (!is_partial && type != "proportional") {
    keys.require("partial_rotary_factor", 1.0);
    rope.require("partial_rotary_factor", 1.0);
  }
  const double part =
      rope.positive("partial_rotary_factor", keys.positive("partial_rotary_factor", is_partial ? 0.25 : 1));
  if (part > 1) throw input_error("partial_rotary_factor must be at most 1, not {}", part);
  const auto turned = static_cast<size_t>(static_cast<double>(head_size) * part);
  const size_t size = type == "proportional" ? head_size : turned;
  if (size % 2 != 0) throw input_error("rotary positions need an even number of dimensions, not {}", size);

  const double theta = rope.positive("rope_theta", keys.positive("rope_theta", usual_theta(architecture)));
  Rotation rotation{std::vector<float>(size / 2)};
  for (size_t i = 0; i < turned / 2; ++i) {
    // Rounded as transformers rounds it: at position 10,000 one bit of a frequency shows in the logits.
    const float exponent = static_cast<float>(2 * i) / static_cast<float>(size);
    rotation.frequencies[i] = 1.0F / static_cast<float>(std::pow(theta, double{exponent}));
  }
  const auto context = [&] {
    const std::string key = "original_max_position_embeddings";
    if (keys.find(key) != nullptr) return keys.positive(key);
    return rope.positive(key, keys.get<double>("max_position_embeddings"));
  };
  if (type == "llama3") {
    scale_as_llama3(rope, context(), rotation);
  } else if (type == "yarn") {
    const double factor = rope.find("factor") != nullptr
                              ? rope.positive("factor")
                              : keys.positive("max_position_embeddings") / context();
    scale_as_yarn(rope, theta, context(), factor, rotation);
  } else if (type == "linear" || type == "proportional") {
    const auto factor =
        static_cast<float>(type == "linear" ? rope.positive("factor") : rope.positive("factor", 1));
    for (float& frequency : rotation.frequencies) frequency /= factor;
  } else if (type != "default") {
    rope.refuse(rope.has("rope_type") ? "rope_type" : "type");
  }
  return rotation;
}

}  // namespace nightbench
