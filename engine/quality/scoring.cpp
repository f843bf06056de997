#include "engine/quality/scoring.h"

#include "base/digest.h"
#include "base/folders.h"
#include "base/json.h"
#include "engine/quality/score_sheet.h"

namespace nightbench {
namespace {

constexpr size_t kSampledWindows = 16;
constexpr size_t kSampledPositions = 128;

// Takes the windows a batch at a time. `visit` gets each position, and returns false to stop; it may append
// the window's next token. The last batch is filled up with copies of its last window.
void walk_windows(const LogitSource& source, const std::vector<ReferenceWindow>& windows,
                  const WindowShape& shape,
                  const std::function<bool(size_t window, size_t position, const Softmax&)>& visit) {
  bool goes_on = true;
  for (size_t first = 0; first < windows.size() && goes_on; first += source.batch) {
    const auto tokens_of = [&](size_t row) {
      return std::span(windows[std::min(first + row, windows.size() - 1)].tokens);
    };
    std::vector<int32_t> prompts;
    for (size_t row = 0; row < source.batch; ++row)
      std::ranges::copy(tokens_of(row).first(shape.context), std::back_inserter(prompts));
    size_t position = 0;
    source.follow(prompts, shape.steps, [&](std::span<const float> logits) {
      if (logits.size() != source.batch * source.vocabulary || position == shape.steps)
        throw input_error("the engine gave logits of another shape than was asked for");
      std::vector<int32_t> next;
      for (size_t row = 0; row < source.batch && goes_on; ++row) {
        if (first + row < windows.size())
          goes_on = visit(first + row, position,
                          Softmax(logits.subspan(row * source.vocabulary, source.vocabulary)));
        next.push_back(tokens_of(row)[shape.context + position]);
      }
      ++position;
      return goes_on ? next : std::vector<int32_t>();
    });
    if (goes_on && position != shape.steps)
      throw input_error("the engine stopped after {} of {} steps", position, shape.steps);
  }
}

QualityScore make_reference(const QualityOrder& order,
                            const std::function<LogitSource(const WindowShape&)>& open) {
  ReferenceDistributions reference{.is_of_text = !order.text.empty()};
  WindowShape shape{1, kSampledPositions};
  if (reference.is_of_text) {
    const size_t length = order.text.front().size();
    shape = {length / 2 + 1, length - length / 2 - 1};
  }
  const LogitSource source = open(shape);
  reference.vocabulary = source.vocabulary;
  const auto is_known = [&](int32_t token) { return token >= 0 && std::cmp_less(token, source.vocabulary); };
  for (const std::vector<int32_t>& tokens : order.text) {
    if (tokens.size() != order.text.front().size() || shape.steps == 0 ||
        !std::ranges::all_of(tokens, is_known))
      throw input_error("the tokens of quality_text do not fit the model's vocabulary of {}",
                        source.vocabulary);
    reference.windows.push_back({tokens, {}});
  }
  // Each window has its own random numbers, so that the batch size changes nothing.
  std::vector<Random> randoms;
  for (size_t window = 0; window < (reference.is_of_text ? order.text.size() : kSampledWindows); ++window) {
    Random& random = randoms.emplace_back(Random::mix(window + 1));
    if (reference.is_of_text) continue;
    const auto any = static_cast<int32_t>(random.below(source.vocabulary));
    reference.windows.push_back(
        {{order.first_token && is_known(*order.first_token) ? *order.first_token : any}, {}});
  }
  walk_windows(source, reference.windows, shape,
               [&](size_t index, size_t /*position*/, const Softmax& softmax) {
                 ReferenceWindow& window = reference.windows[index];
                 window.positions.push_back(keep_distribution(softmax, randoms[index]));
                 if (!reference.is_of_text) window.tokens.push_back(window.positions.back().drawn);
                 return true;
               });
  const std::string text = to_json_text(reference);
  return {.reference = short_hash(text),
          .positions = static_cast<int64_t>(reference.windows.size() * shape.steps),
          .distributions = text};
}

}  // namespace

QualityScore score_logits(const QualityOrder& order,
                          const std::function<LogitSource(const WindowShape&)>& open) {
  if (!order.distributions) return make_reference(order, open);
  const ReferenceDistributions reference = read_distributions(*order.distributions);
  const WindowShape shape{reference.windows.front().context(), reference.windows.front().positions.size()};
  const LogitSource source = open(shape);
  if (source.vocabulary != reference.vocabulary)
    throw unsupported_error("its vocabulary has {} tokens, and the reference's {}", source.vocabulary,
                            reference.vocabulary);
  ScoreSheet sheet(reference, order);
  walk_windows(source, reference.windows, shape, [&](size_t window, size_t position, const Softmax& softmax) {
    sheet.add(window, position, Prediction::of(softmax, reference.windows[window], position));
    return !sheet.repeats_earlier();
  });
  return sheet.score();
}

Path beside_events(const char* name) {
  return Path(environment_variable("NIGHTBENCH_EVENTS").value()).parent_path() / name;
}

QualityOrder read_quality_order() {
  return from_json_text<QualityOrder>(read_file(beside_events(kQualityOrderFile), kMaxQualityBytes));
}

}  // namespace nightbench
