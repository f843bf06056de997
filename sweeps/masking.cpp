#include "sweeps/masking.h"

#include "base/json.h"
#include "core/secrets.h"
#include "sweeps/definition.h"
#include "sweeps/yaml.h"

namespace nightbench {
namespace {

using ScalarVisitor = std::function<std::string(const std::string& parameter, const std::string& before,
                                                const std::string& text)>;

// As flow YAML, with each scalar as `visit` makes it.
std::string rewritten(const YamlNode& node, const std::string& parameter, const std::string& before,
                      const ScalarVisitor& visit) {
  if (node.is_null()) return "null";
  if (node.is_scalar()) {
    const std::string text = visit(parameter, before, node.text);
    // Only a number or a switch means something else in quotes.
    return node.quoted || text != node.text || infer_scalar(text).is_text() ? to_json_text(text) : text;
  }
  std::vector<std::string> parts;
  const bool holds_arguments = parameter == "command" || parameter == "build";
  ArgumentOwners arguments;
  for (const auto& item : node.items)
    parts.push_back(rewritten(*item, parameter, holds_arguments ? arguments.next(item->text) : "", visit));
  for (const YamlEntry& entry : node.entries)
    parts.push_back(to_json_text(entry.key) + ": " + rewritten(*entry.value, entry.key, "", visit));
  return fmt::format(fmt::runtime(node.is_list() ? "[{}]" : "{{{}}}"), join(parts, ", "));
}

std::string parameter_set_by(const YamlEntry& set) {
  return set.key.starts_with("params.") ? set.key.substr(set.key.find('.') + 1) : set.key;
}

class SecretMasker {
 public:
  explicit SecretMasker(Secrets& secrets) : secrets_(secrets) {}

  // A first look. A secret may stand in other places too, through an alias or a placeholder.
  std::string learn(const std::string& parameter, const std::string& before, const std::string& text) {
    if (masked_scalar(parameter, before, text) == kMask) remember_secret(text);
    for (const SecretSpan& span : find_secrets(text)) remember_secret(text.substr(span.start, span.size));
    for (size_t open = 0; (open = text.find('{', open)) != std::string::npos; ++open) {
      constexpr std::string_view kStandIn = "a1b2c3d4e5f6g7h8";
      const size_t close = text.find('}', open);
      if (close == std::string::npos || close - open > 65 || (open > 0 && text[open - 1] == '$')) continue;
      const std::string filled = std::string(text).replace(open, close + 1 - open, kStandIn);
      if (masked_scalar(parameter, before, filled).find(kStandIn) == std::string::npos)
        secret_parameters_.insert(text.substr(open + 1, close - open - 1));
    }
    return text;
  }

  std::string mask(const std::string& parameter, const std::string& before, const std::string& text) {
    if (!may_hold_secret(parameter)) return text;
    const bool is_passed_as_one = secret_parameters_.contains(parameter) && is_secret_under("password", text);
    const std::string masked = is_passed_as_one ? std::string(kMask) : masked_scalar(parameter, before, text);
    if (masked == text) return text;
    if (parameter == "where" || parameter == "when")
      throw input_error("{} has a secret in it, which cannot be stored; go by another parameter", parameter);
    if (masked == kMask) remember_secret(text);
    changed_ = true;
    // Two secrets in one place are two points.
    for (int number = 1;; ++number) {
      std::string numbered = masked;
      if (number > 1) numbered.insert(masked.rfind(kMask) + kMask.size(), std::to_string(number));
      if (secrets_.try_emplace(secret_key(parameter, before, numbered), text).first->second == text)
        return numbered;
    }
  }

  // Since this was last asked.
  bool has_changed() { return std::exchange(changed_, false); }

 private:
  // These name things, or choose among fixed words, and a short password may happen to be spelt like one.
  static bool may_hold_secret(const std::string& parameter) {
    const Parameter* known = find_parameter(parameter);
    return known != nullptr ? parameter == "command" || parameter == "build" || parameter == "repo"
                            : !is_any_of(parameter, "secrets", "files", "workdir", "results", "pair_on",
                                         "tags", "machines", "classes");
  }

  Secrets& secrets_;
  std::set<std::string> secret_parameters_;
  bool changed_ = false;
};

}  // namespace

void mask_secrets(Submission& submission) {
  const Yaml root = parse_yaml(submission.text, submission.file);
  auto sets = mapped(submission.sets, parse_assignment);

  SecretMasker masker(submission.secrets);
  const ScalarVisitor learn = std::bind_front(&SecretMasker::learn, &masker);
  const ScalarVisitor mask = std::bind_front(&SecretMasker::mask, &masker);
  rewritten(*root, "", "", learn);
  for (const YamlEntry& set : sets) rewritten(*set.value, parameter_set_by(set), "", learn);

  std::string text;
  for (const YamlEntry& entry : root->entries) {
    if (!entry.key.starts_with("x-"))
      text += fmt::format("{}: {}\n", entry.key, rewritten(*entry.value, entry.key, "", mask));
  }
  if (masker.has_changed() || !find_secrets(submission.text).empty()) submission.text = text;
  for (size_t index = 0; index < sets.size(); ++index) {
    const std::string value = rewritten(*sets[index].value, parameter_set_by(sets[index]), "", mask);
    if (masker.has_changed()) submission.sets[index] = sets[index].key + "=" + value;
  }
}

bool setting_has_secret(const std::string& assignment) {
  if (assignment.find('=') == std::string::npos) return false;
  Submission submission{.sets = {assignment}};
  try {
    mask_secrets(submission);
  } catch (const Error&) {
    return false;
  }
  return !submission.secrets.empty();
}

}  // namespace nightbench
