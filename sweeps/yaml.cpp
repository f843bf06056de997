#include "sweeps/yaml.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <optional>

#include <sstream>
#include <utility>

#include "base/text.h"

namespace nightbench {
namespace {

// Where the quoted scalar that opens at `open` closes.
size_t closing_quote(std::string_view text, size_t open) {
  const char quote = text[open];
  for (size_t at = open + 1; at < text.size(); ++at) {
    const bool escape = quote == '"' ? text[at] == '\\' : text.substr(at, 2) == "''";
    if (escape) {
      ++at;
    } else if (text[at] == quote) {
      return at;
    }
  }
  return std::string_view::npos;
}

class YamlBuilder : public YAML::EventHandler {
 public:
  YamlBuilder(std::string_view text, const std::string& file) : text_(text), file_(file) {}

  Yaml root() const { return root_ ? root_ : std::make_shared<YamlNode>(YamlNode{.place = {file_, 1, 1}}); }
  const Place& document() const { return document_; }
  Place place(const YAML::Mark& mark) const { return {file_, mark.line + 1, mark.column + 1}; }

  // What an error of yaml-cpp's probably comes from.
  std::string hint(const YAML::Mark& mark) const {
    if (long_quote_) return fmt::format("; is the quote on line {} closed?", long_quote_->line);
    const std::vector<std::string> lines = split(text_, '\n');
    for (const int index : {mark.line, mark.line - 1}) {
      if (index < 0 || index >= std::ssize(lines)) continue;
      const std::string& line = lines[static_cast<size_t>(index)];
      if (line.find("\u00A0") != std::string::npos)
        return fmt::format("; line {} has a non-breaking space", index + 1);
      if (line.starts_with("```")) return "; remove the Markdown fence";
      if (line.find('\t') < line.find_first_not_of(" \t")) return "; YAML is indented with spaces, not tabs";
    }
    if (!open_.empty() && open_.back().flow)
      return fmt::format("; is the bracket on line {} closed?", open_.back().node.place.line);
    return "";
  }

  void OnDocumentStart(const YAML::Mark& mark) override { document_ = place(mark); }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    finish({{.place = place(mark)}, anchor});
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) throw error_at(place(mark), "this alias refers to the value that holds it");
    grow(found->second.size, place(mark));
    attach(found->second.node, place(mark));
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    if (tag != "?" && tag != "!" && tag != "tag:yaml.org,2002:str")
      throw error_at(place(mark), "the tag {} is not supported", tag);
    if (tag != "?") check_quote(mark);
    if (find_invalid_utf8(value) || value.find('\0') != std::string::npos) {
      throw error_at(place(mark), "an escape in this text gives a NUL or no valid character");
    }
    Open scalar{{.kind = YamlNode::Kind::scalar, .place = place(mark), .text = value, .quoted = tag != "?"},
                anchor,
                nodes_};
    grow(value.size() / 64, scalar.node.place);
    finish(std::move(scalar));
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value style) override {
    start(YamlNode::Kind::list, mark, tag, anchor, style);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value style) override {
    start(YamlNode::Kind::map, mark, tag, anchor, style);
  }
  void OnSequenceEnd() override { end(); }
  void OnMapEnd() override { end(); }

 private:
  struct Open {
    YamlNode node;
    YAML::anchor_t anchor = 0;
    std::optional<size_t> nodes_before{};
    bool flow = false;
    std::optional<YamlEntry> key{};  // waiting for its value
    std::map<std::string, int> lines{};
    std::vector<Yaml> merges{};
  };
  struct Anchor {
    Yaml node;
    size_t size;
  };

  void check_quote(const YAML::Mark& mark) {
    auto at = static_cast<size_t>(mark.pos);
    while (at < text_.size() && (text_[at] == '&' || text_[at] == '!'))
      at = text_.find_first_not_of(" \n", text_.find_first_of(" \n", at));
    if (at >= text_.size() || (text_[at] != '"' && text_[at] != '\'')) return;
    const size_t close = closing_quote(text_, at);
    if (close == std::string_view::npos) throw error_at(place(mark), "this quote is never closed");
    if (!long_quote_ && text_.substr(at, close - at).find('\n') != std::string_view::npos)
      long_quote_ = place(mark);
  }

  void grow(size_t nodes, const Place& where) {
    nodes_ += nodes;
    if (nodes_ > kMaxYamlNodes)
      throw error_at(where, "with its aliases expanded, the file passes the limit of {} values",
                     kMaxYamlNodes);
  }

  void start(YamlNode::Kind kind, const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
             YAML::EmitterStyle::value style) {
    if (tag != "?" && !tag.empty()) throw error_at(place(mark), "the tag {} is not supported", tag);
    if (open_.size() == kMaxYamlDepth)
      throw error_at(place(mark), "nested deeper than the limit of {}", kMaxYamlDepth);
    open_.push_back(
        {{.kind = kind, .place = place(mark)}, anchor, nodes_, style == YAML::EmitterStyle::Flow});
  }

  void end() {
    Open open = std::move(open_.back());
    open_.pop_back();
    for (const Yaml& source : open.merges) {
      for (const YamlEntry& entry : source->entries) {
        if (open.lines.emplace(entry.key, entry.place.line).second) open.node.entries.push_back(entry);
      }
    }
    finish(std::move(open));
  }

  void finish(Open open) {
    const size_t before = open.nodes_before.value_or(nodes_);
    grow(1, open.node.place);
    open.node.anchored = open.anchor != 0;
    const auto node = std::make_shared<const YamlNode>(std::move(open.node));
    if (open.anchor != 0) anchors_[open.anchor] = {node, nodes_ - before};
    attach(node, node->place);
  }

  void attach(const Yaml& node, const Place& where) {
    if (open_.empty()) {
      // A `---` before or after the one real document starts an empty one.
      if (node->is_null()) return;
      if (root_) throw error_at(document_, "a second YAML document starts here; a file holds one sweep");
      root_ = node;
      return;
    }
    Open& parent = open_.back();
    if (parent.node.is_list()) {
      parent.node.items.push_back(node);
    } else if (!parent.key) {
      if (!node->is_scalar()) throw error_at(where, "a key must be plain text");
      const auto [earlier, added] = parent.lines.emplace(node->text, where.line);
      if (!added)
        throw error_at(where, "'{}' is given twice, on line {} and on line {}", node->text, earlier->second,
                       where.line);
      parent.key = {node->text, where, nullptr};
    } else {
      YamlEntry entry = *std::exchange(parent.key, std::nullopt);
      entry.value = node;
      if (entry.key == "<<") {
        merge(parent, entry);
      } else {
        parent.node.entries.push_back(std::move(entry));
      }
    }
  }

  static void merge(Open& parent, const YamlEntry& entry) {
    parent.merges = entry.value->is_list() ? entry.value->items : std::vector{entry.value};
    if (!std::ranges::all_of(parent.merges, &YamlNode::is_map))
      throw error_at(entry.place, "<< merges a mapping, or a list of mappings");
  }

  std::string_view text_;
  const std::string& file_;
  Place document_;
  Yaml root_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, Anchor> anchors_;
  size_t nodes_ = 0;
  std::optional<Place> long_quote_;  // the first that runs over a line end
};

}  // namespace

const YamlEntry* YamlNode::find(std::string_view key) const { return find_by(entries, key, &YamlEntry::key); }

Yaml parse_yaml(const std::string& text, const std::string& file) {
  if (text.size() > kMaxSweepBytes)
    throw input_error("{} is larger than the limit of {} bytes", file, kMaxSweepBytes);
  // With a final line break, yaml-cpp hands over an unclosed quote as a scalar, whose start can be named.
  std::istringstream stream(text + "\n");
  YamlBuilder builder(text, file);
  try {
    YAML::Parser parser(stream);
    // At a stray comma or bracket, yaml-cpp reports empty documents for ever without moving on.
    for (int documents = 0; parser.HandleNextDocument(builder); ++documents) {
      if (documents == 8) throw error_at(builder.document(), "not valid YAML: nothing can start here");
    }
  } catch (const YAML::Exception& error) {
    throw error_at(builder.place(error.mark), "not valid YAML: {}{}", repair_utf8(error.msg),
                   builder.hint(error.mark));
  }
  return builder.root();
}

}  // namespace nightbench
