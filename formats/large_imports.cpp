#include "formats/large_imports.h"

#include "base/packing.h"
#include "formats/bundle.h"
#include "formats/jsonl.h"

namespace nightbench {
namespace {

// Nothing unless each line is as `export` writes it.
std::optional<LazyList<StoredResult>> read_jsonl_as_written(const LazyList<std::string>& pieces,
                                                            const std::string& file) {
  if (pieces.empty() || !pieces.front()->starts_with(R"({"format":"nightbench",)")) return std::nullopt;
  SpilledList<StoredResult> results;
  const bool is_as_written = for_each_line(pieces, [&](std::string_view line) {
    const std::optional<Json> value = json_line_in(line);
    if (!value || !is_jsonl_line(*value)) return false;
    const StoredResult stored = with_context(Place{file, static_cast<int>(results.size() + 1)}.text(),
                                             [&] { return read_jsonl_line(*value); });
    results.add(stored);
    return terminal_safe_json(jsonl_line(stored)) == line;
  });
  return is_as_written ? std::optional(results.list()) : std::nullopt;
}

}  // namespace

ParsedImport parse_import(const LazyList<std::string>& pieces, const std::string& file,
                          const ImportSettings& settings) {
  if (settings.sets.empty() && !settings.unit) {
    if (const auto results = read_jsonl_as_written(pieces, file)) return {"jsonl", *results, {}};
    if (const auto bundle = read_bundle_as_written(pieces, file))
      return {"bundle", results_to_import(*bundle, file), {}};
  }
  ImportedFile whole = read_import(whole_text(pieces), file, settings);
  return {whole.format, std::move(whole.results), whole.notes};
}

std::optional<LazyList<std::string>> masked_import(const LazyList<std::string>& pieces,
                                                   const std::string& file) {
  if (std::ranges::any_of(pieces, has_own_records)) return std::nullopt;
  const std::string bytes = whole_text(pieces);
  const std::string masked = import_without_secrets(bytes, file);
  return masked == bytes ? std::nullopt : std::optional(in_pieces(masked));
}

}  // namespace nightbench
