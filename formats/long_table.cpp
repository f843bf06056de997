#include "formats/long_table.h"

#include "base/json.h"
#include "base/packing.h"

namespace nightbench {
namespace {

// Passes text on in pieces that are worth a system call.
class BufferedSink {
 public:
  explicit BufferedSink(const TextSink& sink) : sink_(sink) {}
  void add(std::string_view text) {
    constexpr size_t kPiece = size_t{64} << 10;
    if (buffer_.append(text).size() >= kPiece) flush();
  }
  void flush() { sink_(std::exchange(buffer_, {})); }

 private:
  const TextSink& sink_;
  std::string buffer_;
};

}  // namespace

LongTable::LongTable() : rows_(std::make_shared<SpilledList<std::vector<Cell>>>()) {}

void LongTable::add(const Table& part) {
  columns_ = part.columns;
  for (const std::vector<Cell>& row : part.rows) rows_->add(row);
}

void LongTable::write(TableFormat format, const TextSink& sink) const {
  BufferedSink out(sink);
  write_table(columns_, rows_->list(), format, [&](std::string_view text) { out.add(text); });
  out.flush();
}

void write_with_long_list(Table table, const LazyList<std::string>& items, TableFormat format,
                          const TextSink& sink) {
  table.rows.at(0).back() = Cell::nested("[]");
  const std::string frame = render(table, format);
  const size_t list = frame.rfind("[]");
  const bool is_quoted = format == TableFormat::csv && !items.empty();
  BufferedSink out(sink);
  out.add(frame.substr(0, list) + (is_quoted ? "\"[" : "["));
  for (bool first = true; const std::string& item : items) {
    if (!std::exchange(first, false)) out.add(",");
    out.add(is_quoted ? join(split(printable(item, Lines::keep), '"'), "\"\"") : terminal_safe_json(item));
  }
  out.add((is_quoted ? "]\"" : "]") + frame.substr(list + 2));
  out.flush();
}

}  // namespace nightbench
