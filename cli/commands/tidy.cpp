// tag, note, retract and purge.

#include "cli/command.h"
#include "cli/terminal.h"
#include "coordinator/import_queue.h"
#include "core/secrets.h"
#include "storage/purge.h"
#include "storage/tidying.h"

namespace nightbench {
namespace {

const Option kTidiedOption{"FILTER", "", "The results, as query --results lists them",
                           Option::Count::required};

// An unset shell variable must not stand for every result.
std::string tidied_filter(const Arguments& arguments) {
  std::string filter = arguments.required("FILTER");
  if (trim(filter).empty()) throw input_error("the filter is empty");
  return filter;
}

std::vector<ResultId> retracted_among(Client& client, const std::string& filter) {
  return client.result_ids(fmt::format("({}) and retracted = true", filter));
}

std::string remark_in(const Arguments& arguments, const std::string& name) {
  return without_secrets(repair_utf8(arguments.text(name).value_or("")));
}

Exit relabel(const Arguments& arguments, LabelKind kind, const std::string& text) {
  Client client = arguments.client();
  const std::vector<ResultId> ids = client.result_ids(tidied_filter(arguments));
  if (ids.empty()) throw input_error("no result matches");
  const bool removes = arguments.has("--remove");
  const size_t changed = client.change(message::Relabel{{kind, text, ids}, removes}).count;
  tell(fmt::format("{} the {} {} {} of {}.", removes ? "Removed" : "Added", name_of(kind),
                   removes ? "from" : "to", changed, counted(ids.size(), "matching result")));
  return Exit::fine;
}

Exit retract(const Arguments& arguments) {
  Client client = arguments.client();
  const std::string filter = tidied_filter(arguments);
  const bool undoes = arguments.has("--undo");
  std::vector<ResultId> ids = client.result_ids(filter);
  if (undoes) ids = retracted_among(client, filter);
  if (ids.empty()) throw input_error("no result matches that is {}retracted", undoes ? "" : "not yet ");
  client.change(message::Retract{ids, remark_in(arguments, "--why"), undoes});
  tell(undoes ? fmt::format("Reinstated {}.", counted(ids.size(), "result"))
              : fmt::format("Retracted {}. To list all such: nightbench query retracted=true --results",
                            counted(ids.size(), "result")));
  return Exit::fine;
}

std::string extent_text(size_t results, const PurgeExtent& extent) {
  std::vector<std::string> parts = {counted(results, "result")};
  if (!extent.sweeps.empty())
    parts.push_back("the file and the jobs of " + counted(extent.sweeps.size(), "sweep"));
  if (!extent.sources.empty()) parts.push_back(counted(extent.sources.size(), "imported file"));
  return join(parts, ", and ");
}

Exit purge(const Arguments& arguments) {
  Client client = arguments.client();
  if (!client.database())
    throw input_error("purge works on a database on this machine; run it there, or name one with --db");
  const DatabasePath path = *client.database();
  open_reader(path);  // so that a mistyped path makes no database
  std::optional<Writer> writer = try_open_writer(path, tell);
  if (!writer)
    throw environment_error("{} is in use; stop its coordinator or its run first", path.file().native());
  shrink_cache(writer->database);
  if (has_unfinished_import(path))
    throw environment_error(
        "an import was interrupted, and its file may hold these results; let nightbench coordinator finish "
        "it first");
  if (arguments.has("--yes"))
    std::filesystem::remove_all(path.staged_imports());  // uploads that were cut off
  // First, since once a purge is through, the filter may name what no result has any more.
  if (arguments.has("--yes") && writer->database.integer("SELECT 1 FROM purged_rows") != 0)
    purge_results(writer->database, {}, "");
  const std::string filter = tidied_filter(arguments);
  std::set<ResultId> matching = distinct(client.result_ids(filter), std::identity());
  matching.merge(distinct(retracted_among(client, filter), std::identity()));
  const std::vector<ResultId> ids = with_those_superseded(writer->database, matching);
  if (ids.empty()) throw input_error("no result matches");
  const std::string extent = extent_text(ids.size(), extent_of_purge(writer->database, ids));
  if (!arguments.has("--yes")) throw input_error("this would erase {}, for good; add --yes to do so", extent);
  purge_results(writer->database, ids, remark_in(arguments, "--why"));
  tell(fmt::format("Erased {}. Backups, bundles, reports and what a restore set aside keep their copies.",
                   extent));
  return Exit::fine;
}

}  // namespace

Command tag_command() {
  return {"tag",
          "Give results a name, which the filter tag=NAME finds",
          {kTidiedOption,
           {"NAME", "", "Letters, digits, '-', '_' and '.'", Option::Count::required},
           {"--remove", "", "Take it off them"}},
          [](const Arguments& arguments) {
            return relabel(arguments, LabelKind::tag, remark_in(arguments, "NAME"));
          }};
}

Command note_command() {
  return {"note",
          "Write a note on results, which is shown under their tables",
          {kTidiedOption,
           {"TEXT", "", "Up to 2000 bytes", Option::Count::required},
           {"--remove", "", "Take it off them"}},
          [](const Arguments& arguments) {
            return relabel(arguments, LabelKind::note, remark_in(arguments, "TEXT"));
          }};
}

Command retract_command() {
  return {"retract",
          "Leave results out of every figure, and keep them on record",
          {kTidiedOption,
           {"--why", "TEXT", "The reason, which goes into the hash chain", Option::Count::required},
           {"--undo", "", "Let retracted results count again"}},
          retract};
}

Command purge_command() {
  return {"purge",
          "Erase results from the database's file, and keep their links in the hash chain",
          {kTidiedOption,
           {"--yes", "", "Do it; without this, it only says what would go"},
           {"--why", "TEXT", "A reason, which goes into the hash chain"}},
          purge};
}

}  // namespace nightbench
