#include "core/secrets.h"

#include <algorithm>
#include <cctype>
#include <functional>
#include <mutex>
#include <set>

#include "base/error.h"
#include "base/names.h"
#include "base/text.h"
#include "core/parameters.h"

extern "C" char** environ;  // NOLINT: POSIX leaves declaring it to the program

namespace nightbench {
namespace {

constexpr size_t kShortestRemembered = 6;

bool is_letter_or_digit(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }
bool is_in_name(char c) { return is_letter_or_digit(c) || c == '_' || c == '-' || c == '.'; }
bool is_among_words(const auto& words, std::string_view word) { return std::ranges::count(words, word) > 0; }

// "apiKey" and "--API_KEY" both give api, key.
std::vector<std::string> words_of_name(std::string_view name) {
  std::vector<std::string> words(1);
  for (size_t at = 0; at < name.size(); ++at) {
    const bool hump = at > 0 && std::isupper(static_cast<unsigned char>(name[at])) != 0 &&
                      std::islower(static_cast<unsigned char>(name[at - 1])) != 0;
    if ((hump || !is_letter_or_digit(name[at])) && !words.back().empty()) words.emplace_back();
    if (is_letter_or_digit(name[at])) words.back() += static_cast<char>(std::tolower(name[at]));
  }
  while (words.size() > 1 && words.back().find_first_not_of("0123456789") == std::string::npos)
    words.pop_back();
  return words;
}

constexpr auto kOwnersOfKeys = spellings(
    "api", "access", "auth", "secret", "private", "license", "account", "master", "client", "app", "admin",
    "user", "refresh", "bearer", "hf", "hub", "gh", "github", "gitlab", "openai", "anthropic", "wandb",
    "slack", "ngc", "azure", "db", "mysql", "redis", "smtp", "ssh", "proxy", "subscription");
constexpr auto kKindsOfModelToken =
    spellings("max", "min", "eos", "bos", "eot", "eom", "pad", "padding", "unk", "sep", "cls", "mask", "stop",
              "start", "end", "first", "last", "next", "per", "new", "n", "num", "special", "image", "video",
              "audio", "add", "input", "output", "draft", "inter", "prompt", "linefeed", "lf", "eog", "pre",
              "suf", "mid", "fim", "think", "one", "single", "multi", "bad", "invalid", "unexpected");
// A name that ends so tells where a secret is, or something else of it.
constexpr auto kAboutASecret =
    spellings("file", "path", "dir", "name", "env", "var", "header", "url", "stdin", "id", "ids", "count",
              "len", "length", "limit", "type", "ttl");

// These stand for other things too, so it takes the value to tell.
bool may_name_secret(std::string_view name) {
  std::vector<std::string> words = words_of_name(name);
  if (words.front() == "env") words.erase(words.begin());
  return (words.size() == 1 && is_among_words(spellings("key", "auth", "sig", "signature", "session",
                                                        "cookie", "pwd", "pass", "pat"),
                                              words[0])) ||
         (!words.empty() && is_among_words(spellings("auth", "credential", "credentials"), words.back()));
}

bool looks_made_up(std::string_view value) {
  return value.size() >= 12 && value.find_first_of("/ .") == std::string_view::npos &&
         value.find_first_of("0123456789") != std::string_view::npos &&
         std::ranges::any_of(value, [](unsigned char c) { return std::isalpha(c) != 0; });
}

// A short one, such as "ollama" or 123456, may also be a setting or a part of a figure.
bool is_unmistakable(std::string_view value) { return value.size() >= 20 || looks_made_up(value); }

// vLLM takes any number of keys after this flag. What follows the first is one if it has no words in it.
constexpr std::string_view kFlagOfSeveralKeys = "--api-key";
bool is_further_key(std::string_view value) {
  size_t longest = 0;
  size_t run = 0;
  for (const char c : value) longest = std::max(longest, run = is_letter_or_digit(c) ? run + 1 : 0);
  return longest >= 12 && looks_made_up(value) && !value.starts_with('-') &&
         std::ranges::all_of(value, is_in_name);
}

// Where it stands as a word of its own.
void mask_word(std::string& text, std::string_view word) {
  const auto goes_on = [&](size_t at, size_t beyond) {
    return at < text.size() && (is_letter_or_digit(text[at]) || (text[at] == '.' && beyond < text.size() &&
                                                                 is_letter_or_digit(text[beyond])));
  };
  for (size_t at = 0; (at = text.find(word, at)) != std::string::npos; ++at) {
    if (!goes_on(at - 1, at - 2) && !goes_on(at + word.size(), at + word.size() + 1))
      text.replace(at, word.size(), kMask);
  }
}

class KnownSecrets {
 public:
  static KnownSecrets& instance() {
    static KnownSecrets only;
    return only;
  }
  void add(const std::string& value) {
    const std::scoped_lock lock(mutex_);
    if (value.size() >= kShortestRemembered) values_.insert(value);
  }
  void for_each(const std::function<void(const std::string&)>& visit) {
    const std::scoped_lock lock(mutex_);
    for (const std::string& value : values_) visit(value);
  }

 private:
  KnownSecrets() {
    for (char** entry = environ; *entry != nullptr; ++entry) {
      const std::string_view text = *entry;
      const std::string_view name = text.substr(0, text.find('='));
      const std::string value(text.substr(std::min(name.size() + 1, text.size())));
      if (is_secret_under(name, value) || name == "NIGHTBENCH_WEBHOOK") add(value);
    }
  }

  std::mutex mutex_;
  std::set<std::string> values_;
};

size_t end_of_run(std::string_view text, size_t at, bool (*holds)(char)) {
  while (at < text.size() && holds(text[at])) ++at;
  return at;
}

// A quoted value runs to its closing quote, and any other to a space or to what ends a word in a shell or
// URL.
SecretSpan value_at(std::string_view text, size_t at) {
  if (text.substr(at).starts_with("\\\""))
    return {at + 2, std::min(text.find_first_of("\\\n", at + 2), text.size()) - at - 2};
  if (at < text.size() && (text[at] == '"' || text[at] == '\'')) {
    const size_t end = text.find_first_of(std::string{text[at], '\n'}, at + 1);
    return {at + 1, std::min(end, text.size()) - at - 1};
  }
  size_t end = std::min(text.find_first_of(" \t\r\n\"'&;", at), text.size());
  while (end > at && std::string_view(",)]}\\").find(text[end - 1]) != std::string_view::npos &&
         text[at] != '{')
    --end;
  return {at, end - at};
}

// The value that follows the word from `start` to `end`, if that word names a secret.
std::optional<SecretSpan> named_secret(std::string_view text, size_t start, size_t end) {
  const std::string_view name = text.substr(start, end - start);
  const auto after = [&](size_t at, const char* skipped) {
    return std::min(text.find_first_not_of(skipped, at), text.size());
  };
  size_t mark = after(after(end, "\\\"']"), " \t");
  if (text.substr(mark).starts_with("!=") || text.substr(mark).starts_with("==")) ++mark;
  const char sign = mark < text.size() ? text[mark] : '\0';
  const bool is_scheme = (name == "Bearer" || name == "bearer") && mark > end;
  // An HTTP header may be a pair, as in ["X-API-Key", "X"].
  const bool is_header =
      sign == ',' && (name.starts_with("X-") || name.ends_with("-Key") || name == "Authorization");
  const bool is_flag = (name.starts_with("--") || name == "-u" || is_header) && mark > end && sign != '=';
  if (!is_scheme && !is_flag && sign != '=' && sign != ':') return std::nullopt;

  // A flag may stand in a list, as in ["--api-key", "X"].
  const size_t next = !is_flag && !is_scheme ? after(mark + 1, " \t")
                      : sign == ','          ? after(mark + 1, " \n")
                                             : after(end, " \t");
  SecretSpan span = value_at(text, text.substr(next).starts_with("\\\n") ? after(next + 2, " \t") : next);
  std::string_view value = text.substr(span.start, span.size);
  for (const std::string_view scheme : {"Bearer", "Basic", "Token"}) {
    if (!text.substr(span.start).starts_with(std::string(scheme) + " ")) continue;
    span = value_at(text, span.start + scheme.size() + 1);
    value = text.substr(span.start, span.size);
  }
  // An engine's log speaks of tokens that are words, and a sentence may have a colon after any noun.
  const bool is_prose = is_scheme || (sign == ':' && mark == end) || lowercase(name) == "token";
  const bool is_word =
      std::ranges::all_of(value, [](unsigned char c) { return std::isalpha(c) != 0 || c > 127; });
  if (is_prose && !is_flag && (value.size() < 8 || (is_word && value.size() < 16))) return std::nullopt;
  const bool names_variable =
      name == "--secret" && std::ranges::none_of(value, [](unsigned char c) { return std::islower(c) != 0; });
  if (names_variable || value == "TOKEN" || (is_flag && value.starts_with('-')) || value.starts_with('['))
    return std::nullopt;
  return is_secret_under(is_scheme ? "authorization" : name, value) ? std::optional(span) : std::nullopt;
}

// After the last of the spans.
void find_further_keys(std::string_view text, std::vector<SecretSpan>& spans) {
  while (true) {
    const size_t start =
        std::min(text.find_first_not_of(" \t\"',", spans.back().start + spans.back().size), text.size());
    const size_t size = std::min(text.find_first_of(" \t\r\n\"',;&|)]", start), text.size()) - start;
    if (!is_further_key(text.substr(start, size))) return;
    spans.push_back({start, size});
  }
}

// Keys whose makers give them a prefix, and the fewest characters that follow it.
std::optional<SecretSpan> prefixed_secret(std::string_view text, size_t at) {
  struct Kind {
    std::string_view prefix;
    size_t least;
    bool has_dashes;
  };
  static constexpr auto kKinds = std::to_array<Kind>({{"hf_", 25, false},
                                                      {"nb1-", 40, false},
                                                      {"ghp_", 20, false},
                                                      {"gho_", 20, false},
                                                      {"ghs_", 20, false},
                                                      {"ghu_", 20, false},
                                                      {"gsk_", 20, false},
                                                      {"AKIA", 16, false},
                                                      {"ASIA", 16, false},
                                                      {"github_pat_", 20, true},
                                                      {"glpat-", 16, true},
                                                      {"sk-", 16, true},
                                                      {"nvapi-", 20, true},
                                                      {"xoxb-", 16, true},
                                                      {"xoxp-", 16, true},
                                                      {"AIza", 30, true}});
  for (const Kind& kind : kKinds) {
    if (text[at] != kind.prefix[0] || !text.substr(at).starts_with(kind.prefix)) continue;
    const size_t from = at + kind.prefix.size();
    const size_t end = kind.has_dashes
                           ? end_of_run(text, from, [](char c) { return c != '.' && is_in_name(c); })
                           : end_of_run(text, from, is_letter_or_digit);
    // Words with dashes between them are a name.
    size_t longest = 0;
    for (size_t next = from, run = 0; next < end; ++next)
      longest = std::max(longest, run = is_letter_or_digit(text[next]) ? run + 1 : 0);
    if (end - from >= kind.least && longest >= 12) return SecretSpan{at, end - at};
  }
  return std::nullopt;
}

void find_url_passwords(std::string_view text, std::vector<SecretSpan>& spans) {
  for (size_t at = 0; (at = text.find("://", at)) != std::string_view::npos;) {
    at += 3;
    const std::string_view authority = text.substr(at, text.find_first_of("/ \t\r\n\"'", at) - at);
    const size_t colon = authority.find(':');
    const size_t host = authority.rfind('@');
    if (host != std::string_view::npos && colon < host &&
        is_secret_under("password", authority.substr(colon + 1, host - colon - 1)))
      spans.push_back({at + colon + 1, host - colon - 1});
    if (host != std::string_view::npos && looks_made_up(authority.substr(0, std::min(colon, host))))
      spans.push_back({at, std::min(colon, host)});
  }
}

// Calls `change` with each scalar of a value, after the argument that comes before it.
Value with_scalars_changed(const Value& value,
                           const std::function<std::string(const std::string&, const std::string&)>& change,
                           const std::string& before = "") {
  if (!value.is_list()) {
    const std::string changed = change(before, value.spelled());
    return changed == value.spelled() ? value : Value(changed);
  }
  Value::List items;
  ArgumentOwners arguments;
  for (const Value& item : value.list()) {
    const std::string text = item.is_text() ? item.text() : "";
    items.push_back(with_scalars_changed(item, change, arguments.next(text)));
  }
  return items;
}

}  // namespace

bool is_secret_name(std::string_view name) {
  const std::vector<std::string> words = words_of_name(name);
  if (words.front() == "no" || is_among_words(kAboutASecret, words.back())) return false;
  for (size_t index = 0; index < words.size(); ++index) {
    const std::string& word = words[index];
    const std::string before = index > 0 ? words[index - 1] : "";
    const bool is_owned = is_among_words(kOwnersOfKeys, before);
    if (word == "token" && index + 1 == words.size() && !is_among_words(kKindsOfModelToken, before))
      return true;
    if (is_owned && is_among_words(spellings("token", "key", "keys", "pat", "pass", "pwd"), word))
      return true;
    if (word.ends_with("password") ||
        is_among_words(spellings("passwd", "passphrase", "secret", "authorization"), word))
      return true;
    for (const std::string_view ending : {"token", "key"}) {
      if (word.ends_with(ending) &&
          is_among_words(kOwnersOfKeys, word.substr(0, word.size() - ending.size())))
        return true;
    }
  }
  return false;
}

bool is_secret_under(std::string_view name, std::string_view value) {
  if (value.empty() || value.starts_with(kMask) || value.starts_with('$') ||
      (value.starts_with('{') && value.ends_with('}')))
    return false;
  if (name == "-u" || name == "--user")
    return value.find(':') != std::string_view::npos &&
           is_secret_under("password", value.substr(value.find(':') + 1));
  if (!is_secret_name(name)) return may_name_secret(name) && looks_made_up(value);
  if (is_among_words(spellings("true", "false", "null", "none"), lowercase(value))) return false;
  const std::string plain = lowercase(name);
  if (const auto number = parse_number(value))
    return number->is_integer() &&
           value.size() >= (plain.find("token") == std::string::npos ? kShortestRemembered : 12);
  // A flag such as --router-token may well choose among words; a variable such as MY_TOKEN hardly does.
  const std::vector<std::string> words = words_of_name(name);
  const bool may_be_setting = words.size() > 1 && words.back() == "token" &&
                              !is_among_words(kOwnersOfKeys, words[words.size() - 2]) && plain == name;
  return !may_be_setting || is_unmistakable(value);
}

bool is_variable_name(std::string_view name) {
  return !name.empty() && name.size() <= 200 && std::isdigit(static_cast<unsigned char>(name[0])) == 0 &&
         std::ranges::all_of(name, [](char c) { return is_letter_or_digit(c) || c == '_'; });
}

void remember_secret(const std::string& value) { KnownSecrets::instance().add(value); }

std::vector<SecretSpan> find_secrets(std::string_view text) {
  std::vector<SecretSpan> spans;
  KnownSecrets::instance().for_each([&](const std::string& value) {
    if (!is_unmistakable(value)) return;
    for (size_t at = 0; (at = text.find(value, at)) != std::string_view::npos; at += value.size())
      spans.push_back({at, value.size()});
  });
  find_url_passwords(text, spans);
  for (size_t at = 0; at < text.size(); ++at) {
    if (at > 0 && is_in_name(text[at - 1]) && text[at - 1] != '.') continue;
    if (const auto span = prefixed_secret(text, at)) spans.push_back(*span);
    if (at > 0 && text[at - 1] == '.') continue;
    const size_t end = end_of_run(text, at, is_in_name);
    const auto span = end > at ? named_secret(text, at, end) : std::nullopt;
    if (span) spans.push_back(*span);
    if (span && text.substr(at, end - at) == kFlagOfSeveralKeys) find_further_keys(text, spans);
  }

  std::ranges::sort(spans, {}, &SecretSpan::start);
  std::vector<SecretSpan> apart;
  for (const SecretSpan& span : spans) {
    if (apart.empty() || span.start > apart.back().start + apart.back().size) {
      apart.push_back(span);
    } else {
      apart.back().size = std::max(apart.back().size, span.start + span.size - apart.back().start);
    }
  }
  return apart;
}

std::string without_secrets(std::string_view text) {
  std::string out;
  size_t at = 0;
  for (const SecretSpan& span : find_secrets(text)) {
    out.append(text.substr(at, span.start - at)).append(kMask);
    at = span.start + span.size;
  }
  return out.append(text.substr(at));
}

std::string log_without_secrets(std::string_view log) {
  constexpr std::string_view kGapEnd = " bytes left out]\n";
  std::string out = without_secrets(log);
  // What is named as a secret in one line may stand bare in another.
  std::set<std::string_view> values;
  for (const SecretSpan& span : find_secrets(log)) {
    if (span.size >= kShortestRemembered && values.size() < 100)
      values.insert(log.substr(span.start, span.size));
  }
  for (const std::string_view value : values) mask_word(out, value);
  KnownSecrets::instance().for_each([&](const std::string& value) { mask_word(out, value); });
  const size_t mark = out.find(kGapEnd);
  const size_t gap = mark == std::string::npos ? mark : out.rfind("\n[", mark);
  if (gap == std::string::npos) return out;
  // The word on each side of the gap is cut, and so cannot be recognised.
  constexpr size_t kLongestKey = 256;
  const size_t resumes = mark + kGapEnd.size();
  out.erase(resumes, std::min(out.find_first_of(" \t\n", resumes) - resumes, kLongestKey));
  const size_t cut = std::min(gap - (out.find_last_of(" \t\n", gap - 1) + 1), kLongestKey);
  return gap == 0 ? out : out.erase(gap - cut, cut);
}

std::string secret_key(std::string_view parameter, std::string_view before, std::string_view masked) {
  if (parameter.starts_with(kEnvironmentPrefix)) parameter.remove_prefix(kEnvironmentPrefix.size());
  return fmt::format(
      "{}\n{}\n{}", parameter,
      before.starts_with('-') && before.find('=') == std::string_view::npos &&
              (is_secret_name(before) || may_name_secret(before) || before == "-u" || before == "--user")
          ? before
          : "",
      masked);
}

std::string secret_label(const std::string& key) {
  const std::vector<std::string> parts = split(key, '\n');
  return parts.size() > 1 && !parts[1].empty() ? parts[1] : parts[0];
}

void remember_secrets_in(const std::string& key, const std::string& value) {
  const std::string masked = key.substr(key.find('\n', key.find('\n') + 1) + 1);
  // With one mask, the secret is what lies between the text before it and the text after.
  const size_t start = masked.find(kMask);
  if (start != std::string::npos && start == masked.rfind(kMask) && start < value.size()) {
    const size_t after =
        masked.size() - std::min(masked.find_first_not_of("0123456789", start + kMask.size()), masked.size());
    remember_secret(value.substr(start, value.size() - start - after));
  }
  for (const SecretSpan& span : find_secrets(value)) remember_secret(value.substr(span.start, span.size));
}

std::string ArgumentOwners::next(const std::string& argument) {
  const bool goes_on = owner_ == kFlagOfSeveralKeys &&
                       (is_further_key(argument) || without_secrets(argument).starts_with(kMask));
  if (!goes_on) owner_ = previous_;
  previous_ = argument;
  return owner_;
}

std::string masked_scalar(std::string_view parameter, std::string_view before, const std::string& text) {
  const bool follows_flag =
      before.starts_with('-') && before.find('=') == std::string_view::npos && !text.starts_with('-');
  if (is_secret_under(parameter, text) || (follows_flag && is_secret_under(before, text)))
    return std::string(kMask);
  // As one argument, a value runs to its end, whatever it has in it.
  const size_t equals = text.find('=');
  const bool is_assignment =
      equals != std::string::npos && text.starts_with('-') && end_of_run(text, 0, is_in_name) == equals;
  if (is_assignment && is_secret_under(text.substr(0, equals), text.substr(equals + 1)))
    return text.substr(0, equals + 1).append(kMask);
  return without_secrets(text);
}

Params with_secrets_masked(Params params, void (*found)(const std::string&)) {
  for (auto& entry : params) {
    const Parameter* known = find_parameter(entry.first);
    if (known != nullptr && known->type != ParameterType::text && known->type < ParameterType::arguments)
      continue;
    entry.second =
        with_scalars_changed(entry.second, [&](const std::string& before, const std::string& text) {
          std::string masked = masked_scalar(entry.first, before, text);
          if (found != nullptr && masked == kMask) found(text);
          return masked;
        });
  }
  return params;
}

Params with_secrets_revealed(Params params, const Secrets& secrets) {
  if (secrets.empty()) return params;
  for (auto& entry : params) {
    entry.second =
        with_scalars_changed(entry.second, [&](const std::string& before, const std::string& text) {
          const auto found = secrets.find(secret_key(entry.first, before, text));
          if (found == secrets.end()) return text;
          if (found->second.empty())
            throw input_error(
                "the secret that its sweep gave for {} is no longer known; nightbench retry --sweep-file "
                "FILE reads it again",
                secret_label(found->first));
          return found->second;
        });
  }
  return params;
}

}  // namespace nightbench
