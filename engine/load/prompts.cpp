#include "engine/load/prompts.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/random.h"
#include "base/text.h"

namespace nightbench {
namespace {

uint64_t seed_for(uint64_t seed, uint64_t index) { return Random::mix(Random::mix(seed) + index); }

}  // namespace

std::vector<std::string> PromptScale::all_words() {
  return split(
      "time year work life hand part case week home room area book word side kind head game line city name "
      "team idea body back face door news plan data type land food love rate form role road town mind cost "
      "view wall site film base tree fire rule page race baby song goal rock size list risk fish star note "
      "bank ball park step test deal blue dark cold warm fast slow long high deep wide open free full real "
      "true best good fine hard easy late near next last main huge tiny soft safe rich poor wild calm make "
      "take come know look want give find tell call keep help show play move live turn talk hold read walk "
      "grow wait send stay fall meet lead stop lose pull push draw pick wear drop join save rise sing ride "
      "cook wash jump milk salt rice wine corn cake meat bird bear wolf lake hill sand snow rain wind moon "
      "gold iron wood coal ship boat lamp desk wire rope ring coat shoe bell clay dust farm gate hall king "
      "leaf mail nose path pipe pool roof root seat seed shop skin soil tale tool unit wave wing yard zone",
      ' ');
}

Prompts::Prompts(const LoadParams& load, const std::optional<WorkloadFile>& file, PromptScale scale,
                 uint64_t seed, uint64_t job_salt)
    : load_(load), file_(file), scale_(std::move(scale)), seed_(seed), job_salt_(job_salt) {
  const double fewest =
      std::ceil(scale_.overhead + static_cast<double>(load.shared_prefix) + scale_.tokens_a_word);
  if (!file && std::round(static_cast<double>(load.prompt_len) * (1 - load.length_spread)) < fewest)
    throw input_error(
        "the server adds {:.0f} tokens to a prompt, so the shortest must have {} or more; raise prompt_len",
        scale_.overhead, fewest);
}

size_t Prompts::spread(size_t length, size_t index, uint64_t stream) const {
  const double offset = load_.length_spread * (2 * Random(seed_for(seed_ + stream, index)).fraction() - 1);
  return static_cast<size_t>(std::max(1.0, std::round(static_cast<double>(length) * (1 + offset))));
}

size_t Prompts::words_for(double tokens) const {
  return static_cast<size_t>(std::max(0.0, std::round(tokens / scale_.tokens_a_word)));
}

Prompts::Expected Prompts::expected(size_t index, std::set<std::pair<size_t, int64_t>>& blocks) const {
  constexpr double kMostBytesAToken = 16;
  // Two prompts may start with the same word by chance.
  double most_cached = scale_.overhead + kSaltWords * scale_.tokens_a_word;
  if (!file_)
    return {static_cast<double>(prompt_tokens(index)), 0,
            most_cached + static_cast<double>(load_.shared_prefix)};
  const Conversation& conversation = file_->conversations[index % file_->conversations.size()];
  if (!conversation.traced) {
    double bytes = 0;
    for (const ChatMessage& message : conversation.turns.front().messages)
      bytes += static_cast<double>(message.content.size());
    return {std::nullopt, bytes / kMostBytesAToken, std::nullopt};
  }
  for (const int64_t block : conversation.traced->blocks)
    most_cached +=
        blocks.emplace(index / file_->conversations.size(), block).second ? 0 : TracedRequest::kBlockTokens;
  return {std::max(static_cast<double>(conversation.traced->prompt_tokens), scale_.overhead + 1), 0,
          most_cached};
}

void Prompts::add_words(std::string& text, size_t count, uint64_t salt, uint64_t seed) const {
  Random salted(salt);
  Random seeded(seed);
  for (size_t word = 0; word < count; ++word)
    text.append(1, ' ').append(
        scale_.words[(word < kSaltWords ? salted : seeded).below(scale_.words.size())]);
}

std::string Prompts::traced_prompt(const TracedRequest& traced, size_t index, uint64_t salt) const {
  std::string text;
  size_t left = std::max<size_t>(1, words_for(static_cast<double>(traced.prompt_tokens) - scale_.overhead));
  for (const int64_t block : traced.blocks) {
    const size_t words = std::min(left, words_for(TracedRequest::kBlockTokens));
    add_words(text, words, seed_for(salt, static_cast<uint64_t>(block)),
              seed_for(seed_, static_cast<uint64_t>(block)));
    left -= words;
  }
  add_words(text, left, seed_for(~salt, index), seed_for(~seed_, index));
  return text;
}

size_t Prompts::turns(size_t index) const {
  return file_ ? file_->conversations[index % file_->conversations.size()].turns.size() : 1;
}

Conversation Prompts::conversation(size_t index, uint64_t salt) const {
  if (!file_) {
    const size_t words = words_for(static_cast<double>(prompt_tokens(index)) - scale_.overhead);
    const size_t shared = std::min(words, words_for(static_cast<double>(load_.shared_prefix)));
    std::string text;
    add_words(text, shared, job_salt_, ~seed_);
    add_words(text, words - shared, seed_for(salt, index), seed_for(seed_, index));
    return {{{{{"user", std::move(text)}}, spread(load_.new_tokens, index, 2)}}};
  }
  // One salt for a whole pass through the file keeps the prefixes that its prompts have in common.
  const uint64_t pass_salt = seed_for(salt, index / file_->conversations.size());
  Conversation conversation = file_->conversations[index % file_->conversations.size()];
  std::vector<ChatMessage>& opening = conversation.turns.front().messages;
  if (conversation.traced) {
    opening = {{"user", traced_prompt(*conversation.traced, index, pass_salt)}};
  } else {
    std::string mark;
    add_words(mark, kSaltWords, pass_salt, 0);
    opening.front().content.insert(0, mark + "\n");
  }
  for (Turn& turn : conversation.turns) turn.max_tokens = turn.max_tokens.value_or(load_.new_tokens);
  return conversation;
}

}  // namespace nightbench
