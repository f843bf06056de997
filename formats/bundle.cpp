#include "formats/bundle.h"

#include <span>

#include "base/digest.h"
#include "base/packing.h"
#include "formats/jsonl.h"
#include "formats/measurement.h"

namespace nightbench {
namespace {

constexpr const char* kBundleFormat = "nightbench-bundle";

std::string bundle_line(const Json& json) { return canonical_json(json) + "\n"; }

// The lines of one part, in the file's order.
struct BundlePart {
  Digest digest;
  size_t lines = 0;

  void add(std::string_view line) {
    digest.add(line);
    ++lines;
  }
  Json finish() { return {{"lines", lines}, {"sha256", digest.finish()}}; }
};

class BundleReader {
 public:
  BundleReader(const Json& manifest, const std::string& file) {
    if (member(manifest, "version") != 1 && member(manifest, "version") != kBundleVersion) {
      throw error_at({file}, "the bundle has version {}; upgrade nightbench to read it",
                     shorten(canonical_json(member(manifest, "version")), 20));
    }
    named_parts_ = member(manifest, "parts");
    bundle_.version = manifest.at("version").get<int>();
    bundle_.sha256 = sha256(bundle_line(manifest));
    with_context(file, [&] {
      bundle_.filter = text_in(manifest, "filter").value_or("");
      decode(member(manifest, "metrics"), bundle_.metrics);
    });
  }

  // `text` is the value's bundle_line().
  void add(const Json& value, std::string_view text, int line) {
    if (value.contains("row")) {
      parts_["table"].add(text);
      table_.add(canonical_json(value.at("row")));
    } else if (value.contains("sweep")) {
      parts_["sweeps"].add(text);
      sweeps_.add(canonical_json(value.at("sweep")));
    } else {
      parts_["results"].add(text);
      std::optional<StoredResult> stored;
      try {
        stored = read_jsonl_line(value);
      } catch (const Error& error) {
        bundle_.faults.push_back(fmt::format("line {}: {}", line, error.what()));
      }
      if (stored) results_.add(*stored);
    }
  }

  Bundle finish() && {
    for (const char* name : {"results", "sweeps", "table"}) {
      if (parts_[name].finish() != member(named_parts_, name))
        bundle_.faults.push_back(fmt::format("its part '{}', of {}, is not the one that its manifest names",
                                             name, counted(parts_[name].lines, "line")));
    }
    bundle_.table = std::move(table_).list();
    bundle_.sweeps = std::move(sweeps_).list();
    bundle_.results = results_.list();
    return std::move(bundle_);
  }

 private:
  Bundle bundle_;
  Json named_parts_;
  std::map<std::string, BundlePart> parts_;
  Spill table_, sweeps_;
  SpilledList<StoredResult> results_;
};

}  // namespace

LazyList<std::string> write_bundle(Bundle& bundle) {
  std::map<std::string, BundlePart> parts;
  Spill lines;
  const auto add = [&](const char* part, const std::string& line) {
    parts[part].add(line);
    lines.add(line);
  };
  for (const std::string& row : bundle.table) add("table", R"({"row":)" + row + "}\n");
  for (const std::string& sweep : bundle.sweeps) add("sweeps", R"({"sweep":)" + sweep + "}\n");
  for (const StoredResult& stored : bundle.results)
    add("results", bundle_line(parse_json(jsonl_line(stored))));
  Json named_parts = Json::object();
  for (const char* name : {"table", "sweeps", "results"}) named_parts[name] = parts[name].finish();
  const std::string manifest = bundle_line({{"format", kBundleFormat},
                                            {"version", kBundleVersion},
                                            {"filter", bundle.filter},
                                            {"metrics", bundle.metrics},
                                            {"parts", named_parts}});
  bundle.sha256 = sha256(manifest);
  return concatenated<std::string>({std::vector{manifest}, std::move(lines).list()});
}

bool is_bundle(const Json& first_line) {
  return first_line.is_object() && member(first_line, "format") == kBundleFormat;
}

Bundle read_bundle(const std::vector<Document>& lines, const std::string& file) {
  if (lines.empty() || !is_bundle(lines.front().value))
    throw error_at({file}, "this is not a bundle; to check a database, name it with --db");
  BundleReader reader(lines.front().value, file);
  for (const Document& line : std::span(lines).subspan(1))
    reader.add(line.value, bundle_line(line.value), line.line);
  return std::move(reader).finish();
}

std::optional<Bundle> read_bundle_as_written(const LazyList<std::string>& pieces, const std::string& file) {
  if (pieces.empty() || !pieces.front()->starts_with(R"({"filter":)")) return std::nullopt;
  std::optional<BundleReader> reader;
  int number = 0;
  const bool is_as_written = for_each_line(pieces, [&](std::string_view line) {
    const std::optional<Json> value = json_line_in(line);
    if (!value || bundle_line(*value) != line) return false;
    if (++number == 1) {
      if (is_bundle(*value)) reader.emplace(*value, file);
      return reader.has_value();
    }
    reader->add(*value, line, number);
    return value->contains("row") || value->contains("sweep") || is_jsonl_line(*value);
  });
  return is_as_written && reader ? std::optional(std::move(*reader).finish()) : std::nullopt;
}

LazyList<StoredResult> results_to_import(const Bundle& bundle, const std::string& file) {
  if (!bundle.faults.empty())
    throw error_at({file}, "the bundle has been changed: {}", bundle.faults.front());
  if (bundle.results.empty()) throw error_at({file}, "it has no results");
  return bundle.results;
}

}  // namespace nightbench
