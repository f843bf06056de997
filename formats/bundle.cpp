#include "formats/bundle.h"

#include <span>

#include "base/digest.h"
#include "formats/jsonl.h"
#include "formats/measurement.h"

namespace nightbench {
namespace {

constexpr const char* kBundleFormat = "nightbench-bundle";

std::string bundle_line(const Json& json) { return canonical_json(json) + "\n"; }

// The lines of one part, in the file's order.
struct BundlePart {
  std::string text;
  size_t lines = 0;

  void add(const Json& line) {
    text += bundle_line(line);
    ++lines;
  }
  Json entry() const { return {{"lines", lines}, {"sha256", sha256(text)}}; }
};

}  // namespace

std::string write_bundle(Bundle& bundle) {
  BundlePart table;
  BundlePart sweeps;
  BundlePart results;
  for (const Json& row : bundle.table) table.add({{"row", row}});
  for (const Json& sweep : bundle.sweeps) sweeps.add({{"sweep", sweep}});
  for (const StoredResult& stored : bundle.results) results.add(parse_json(jsonl_line(stored)));
  const std::string manifest = bundle_line(
      {{"format", kBundleFormat},
       {"version", kBundleVersion},
       {"filter", bundle.filter},
       {"metrics", bundle.metrics},
       {"parts", {{"table", table.entry()}, {"sweeps", sweeps.entry()}, {"results", results.entry()}}}});
  bundle.sha256 = sha256(manifest);
  return manifest + table.text + sweeps.text + results.text;
}

bool is_bundle(const Json& first_line) {
  return first_line.is_object() && member(first_line, "format") == kBundleFormat;
}

Bundle read_bundle(const std::vector<Document>& lines, const std::string& file) {
  if (lines.empty() || !is_bundle(lines.front().value))
    throw error_at({file}, "this is not a bundle; to check a database, name it with --db");
  const Json& manifest = lines.front().value;
  if (member(manifest, "version") != 1 && member(manifest, "version") != kBundleVersion) {
    throw error_at({file}, "the bundle has version {}; upgrade nightbench to read it",
                   shorten(canonical_json(member(manifest, "version")), 20));
  }
  Bundle bundle;
  bundle.version = manifest.at("version").get<int>();
  bundle.sha256 = sha256(bundle_line(manifest));
  with_context(file, [&] {
    bundle.filter = text_in(manifest, "filter").value_or("");
    decode(member(manifest, "metrics"), bundle.metrics);
  });
  std::map<std::string, BundlePart> parts = {{"table", {}}, {"sweeps", {}}, {"results", {}}};
  for (const Document& line : std::span(lines).subspan(1)) {
    if (line.value.contains("row")) {
      parts["table"].add(line.value);
      bundle.table.push_back(line.value.at("row"));
    } else if (line.value.contains("sweep")) {
      parts["sweeps"].add(line.value);
      bundle.sweeps.push_back(line.value.at("sweep"));
    } else {
      parts["results"].add(line.value);
      try {
        bundle.results.push_back(read_jsonl_line(line.value));
      } catch (const Error& error) {
        bundle.faults.push_back(fmt::format("line {}: {}", line.line, error.what()));
      }
    }
  }
  for (const auto& [name, part] : parts) {
    if (part.entry() != member(member(manifest, "parts"), name))
      bundle.faults.push_back(fmt::format("its part '{}', of {}, is not the one that its manifest names",
                                          name, counted(part.lines, "line")));
  }
  return bundle;
}

}  // namespace nightbench
