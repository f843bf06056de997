#include "engine/model/config_keys.h"

#include <algorithm>

namespace nightbench {
namespace {

// What transformers acts on in a config of the engine's architectures, beside the keys that the engine reads.
// It ignores any other key, and so does the engine.
constexpr auto kFeatures =
    spellings("quantization_config", "quantization", "sliding_window", "attention_chunk_size", "layer_types",
              "num_kv_shared_layers", "per_layer_config", "pruned_heads", "add_cross_attention",
              "is_encoder_decoder", "attn_logit_softcapping", "scale_attn_by_inverse_layer_idx");

}  // namespace

ConfigKeys::ConfigKeys(const Json& object, std::string prefix) : object_(object), prefix_(std::move(prefix)) {
  if (!object.is_object())
    throw input_error("{}expected a JSON object", prefix_.empty() ? "" : prefix_ + ": ");
}

const Json* ConfigKeys::find(const std::string& key) {
  asked_.insert(key);
  const auto found = object_.find(key);
  return found == object_.end() || found->is_null() ? nullptr : &*found;
}

size_t ConfigKeys::size(const std::string& key, std::optional<size_t> fallback) {
  constexpr size_t kLargest = size_t{1} << 24;
  const double value = positive(key, fallback ? std::optional(static_cast<double>(*fallback)) : std::nullopt);
  if (value > kLargest || !Value(value).is_integer()) {
    throw input_error("{}{} must be a whole number from 1 to {}, not {}", prefix_, key, kLargest, value);
  }
  return static_cast<size_t>(value);
}

size_t ConfigKeys::size_or_zero(const std::string& key, size_t fallback) {
  const Json* value = find(key);
  if (!has(key)) return fallback;
  return value == nullptr || *value == 0 ? 0 : size(key);
}

ConfigKeys ConfigKeys::within(const std::string& key) {
  static const Json none = Json::object();
  const Json* object = find(key);
  return ConfigKeys(object != nullptr ? *object : none, prefix_ + shorten(key, 80) + ".");
}

double ConfigKeys::positive(const std::string& key, std::optional<double> fallback) {
  std::optional<double> value = get<double>(key);
  if (!value) value = fallback;
  if (!value) throw input_error("{}{} is missing", prefix_, key);
  if (*value < 1e-30 || *value > 1e30)
    throw input_error("{}{} must be a positive number, not {}", prefix_, key, *value);
  return *value;
}

void ConfigKeys::require(const std::string& key, const Json& value) {
  if (const Json* found = find(key); found != nullptr && *found != value) refuse(key);
}

void ConfigKeys::refuse(const std::string& key) const {
  throw unsupported_error("the native engine does not implement {}{} = {}", prefix_, shorten(key, 80),
                          shorten(canonical_json(object_.value(key, Json())), 80));
}

bool ConfigKeys::is_on_and_unread(const std::string& key) const {
  const auto item = object_.find(key);
  return item != object_.end() && !item->empty() && *item != false && *item != 0 && !asked_.contains(key);
}

void ConfigKeys::refuse_features() const {
  for (const std::string_view key : kFeatures) {
    if (is_on_and_unread(std::string(key))) refuse(std::string(key));
  }
}

void ConfigKeys::refuse_the_rest() const {
  for (auto item = object_.begin(); item != object_.end(); ++item) {
    if (is_on_and_unread(item.key())) refuse(item.key());
  }
}

}  // namespace nightbench
