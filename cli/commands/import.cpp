#include "base/digest.h"
#include "base/json.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "formats/jsonl.h"
#include "storage/merge.h"
#include "workflows/bundles.h"

namespace nightbench {
namespace {

std::string import_outcome(const std::string& format, const ImportCounts& stored) {
  const std::string purged =
      stored.purged > 0 ? fmt::format("; {} purged here, and left out", stored.purged) : "";
  if (stored.added == 0)
    return fmt::format("{} is new; its {} there already{}", stored.remarks > 0 ? "no result" : "nothing",
                       stored.present == 1 ? "result is" : counted(stored.present, "result") + " are",
                       purged);
  std::string text = fmt::format("added {} ({}){}", counted(stored.added, "result"), format, purged);
  if (stored.present > 0) text += fmt::format("; {} there already", stored.present);
  if (stored.corrected > 0) text += fmt::format("; {} in place of an earlier import", stored.corrected);
  if (stored.doubled > 0)
    text += fmt::format(
        "; {} beside an earlier import whose --set says otherwise, which --replace would supersede",
        stored.doubled);
  return text;
}

std::vector<Cell> merge_database(const Arguments& arguments, Client& client, const std::string& file) {
  if (arguments.has("--set") || arguments.has("--unit") || arguments.has("--replace"))
    throw input_error("a database is merged as it is, with no --set, --unit or --replace");
  const DatabasePath path(file);
  if (client.database() && client.database()->file() == path.file())
    throw input_error("it is the database itself; --db names the one to merge it into");
  Sqlite other = open_unwritable(path);
  const ImportCounts counts = client.merge(other, [](const StoredResult& stored) {
    check_stored(stored);
    if (!from_record(stored.record).setup) refuse_if_secret(stored);
  });
  tell(fmt::format("{}: {}", file, import_outcome("database", counts)));
  if (counts.remarks > 0)
    tell(fmt::format("  it brought {} to results' tags, notes and retractions",
                     counted(counts.remarks, "change")));
  return {repair_utf8(file),
          "database",
          counts.added,
          counts.present,
          counts.corrected,
          Cell::text(counts.sweep.text),
          Cell(),
          Cell::nested("[]")};
}

Exit import_files(const Arguments& arguments) {
  const TableFormat format = arguments.format();
  Client client = arguments.client();
  Table table{{"file", "format", "added", "present", "superseded", "sweep_id", "source_sha256", "notes"}, {}};
  Exit exit = Exit::fine;
  for (const std::string& file : arguments.all("FILE")) {
    try {
      if (is_database_file(file)) {
        table.rows.push_back(with_context(file, [&] { return merge_database(arguments, client, file); }));
        continue;
      }
      const message::Import request{
          repair_utf8(file == "-" ? "stdin" : file),
          mapped(arguments.all("--set"), [](const std::string& set) { return without_secrets(set); }),
          arguments.text("--unit"), arguments.has("--replace"), ""};
      LazyList<std::string> pieces = client.read_for_import(file == "-" ? "/dev/stdin" : file);
      if (auto masked = masked_import(pieces, request.file)) {
        pieces = std::move(*masked);
        tell(request.file + " has a secret, which is stored as ***");
      }
      // Here first, so that a bad file makes no database and never reaches a coordinator.
      const ParsedImport imported = parse_import(pieces, request.file, {request.sets, request.unit});
      const message::Imported stored =
          with_context(request.file, [&] { return client.import_file(request, pieces, imported); });
      Digest digest;
      for (const std::string& piece : pieces) digest.add(piece);
      tell(fmt::format("{}: {}", request.file, import_outcome(imported.format, stored)));
      for (const std::string& note : imported.notes) tell("  " + note);
      table.rows.push_back({request.file, imported.format, stored.added, stored.present, stored.corrected,
                            Cell::text(stored.sweep.text), digest.finish(),
                            Cell::nested(to_json_text(imported.notes))});
    } catch (const Error& error) {
      if (error.fault() != Fault::input || arguments.all("FILE").size() == 1) throw;
      tell(fmt::format("error: {}", error.what()));
      exit = Exit::bad_input;
    }
  }
  if (format != TableFormat::table) print(render(table, format));
  return exit;
}

}  // namespace

Command import_command() {
  return {
      "import",
      "Read other tools' results, our own jsonl, a bundle, or another database",
      {{"FILE", "", "Each is imported whole or not at all; - is standard input", Option::Count::one_or_more},
       {"--set", "KEY=VALUE",
        "Supply what the file lacks: a parameter, commit, machine, date, hardware.name...",
        Option::Count::repeated},
       {"--unit", "UNIT", "Of times that name none: s, ms (the default), us or ns"},
       {"--replace", "", "Supersede an earlier import of these measurements"},
       kFormatOption},
      import_files};
}

}  // namespace nightbench
