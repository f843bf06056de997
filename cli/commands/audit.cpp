#include "analysis/audit.h"

#include <algorithm>
#include <span>

#include "checkpoints/hashing.h"
#include "cli/commands/reproduce.h"
#include "cli/remote.h"
#include "cli/terminal.h"
#include "engine/model/tensor_hash.h"
#include "formats/long_table.h"
#include "views/audit_tables.h"

namespace nightbench {
namespace {

constexpr const char* kAudited = "HASH_OR_PATH";

bool names_a_path(const Arguments& arguments) {
  std::error_code unreadable;
  return !arguments.is_from_login() && std::filesystem::exists(arguments.required(kAudited), unreadable);
}

// A hash, or its first digits.
std::string audited_hash(const Arguments& arguments) {
  constexpr size_t kFewestDigits = 4;
  const std::string given = arguments.required(kAudited);
  if (names_a_path(arguments)) {
    const Checkpoint checkpoint = rehash_checkpoint(given);
    tell(fmt::format("{} has the hash {}.", given, checkpoint.sha256));
    try {
      return arguments.client().checkpoint(checkpoint.sha256);
    } catch (const Error& error) {
      const ScratchFolder no_memory;
      const auto tensors =
          error.fault() == Fault::input ? tensors_sha256(given, checkpoint, no_memory.path()) : std::nullopt;
      if (!tensors) throw;
      tell(fmt::format("No result is from these files. Their tensors have the hash {}.", *tensors));
      return *tensors;
    }
  }
  const std::string digits =
      lowercase(given.starts_with("sha256:") ? given.substr(given.find(':') + 1) : given);
  if (digits.size() < kFewestDigits || digits.size() > 64 || !is_hex(digits, digits.size()))
    throw input_error("'{}' is neither a file or folder, nor 4 to 64 hex digits of a hash",
                      shorten(given, 200));
  return digits;
}

std::string finding_text(const AuditFinding& finding) {
  constexpr size_t kMostShown = 4;
  auto ids =
      mapped(std::span(finding.results).first(std::min(finding.results.size(), kMostShown)), &ResultId::text);
  return fmt::format("{}: {} See {}{}.", name_of(finding.severity), finding.message, join(ids, ", "),
                     finding.results.size() > kMostShown
                         ? fmt::format(" and {} more", finding.results.size() - kMostShown)
                         : "");
}

void print_audit(const Audit& audit, const Arguments& arguments) {
  const TableFormat format = arguments.format();
  if (!is_for_people(format)) {
    write_audit_for_programs(audit, format, print);
    return;
  }
  LongTable listing;
  if (arguments.has("--results")) {
    listing.add_in_parts(listed_results(audit), audited_results);
  } else {
    listing.add(audit_listing(audit));
  }
  print(fmt::format("Checkpoint {} has {}.\n\n", audit.checkpoint, counted(audit.results.size(), "result")));
  listing.write(format, print);
  print("\n");
  for (const AuditFinding& finding : audit.findings) print_item(finding_text(finding), format);
  print(fmt::format("{}Verdict: {} ({}).\n", audit.findings.empty() ? "" : "\n", name_of(audit.verdict),
                    agreement_text(audit)));
}

Exit audit_stored(const Arguments& arguments) {
  arguments.format();
  Sqlite database = open_reader(arguments.database());
  const Audit audit = audit_checkpoint(database, resolve_checkpoint(database, arguments.required(kAudited)));
  print_audit(audit, arguments);
  return audit.verdict == AuditVerdict::not_reproducible ? Exit::failed : Exit::fine;
}

// The newest result of each hardware class, engine and precision: those are what outputs are held against.
Exit rerun_audited(const Arguments& arguments, const std::string& hash) {
  Client client = arguments.client();
  std::map<std::vector<std::string>, Result> newest;
  for (const StoredResult& stored :
       client.results(fmt::format("checkpoint = {} and status = ok", client.checkpoint(hash)))) {
    Result result = from_record(stored.record);
    const auto text = [&](const char* name) { return spelled(result.params, name); };
    const std::vector key = {result.job.hardware_class.text, text("engine"), text("precision"),
                             result.checkpoint->config_sha256.value_or("")};
    newest[key] = std::move(result);
  }
  std::optional<Path> checkpoint = arguments.text("--checkpoint");
  if (const Path given = arguments.required(kAudited); !checkpoint && names_a_path(arguments))
    checkpoint = given.extension() == ".safetensors" ? std::filesystem::absolute(given).parent_path() : given;
  size_t ran = 0;
  bool failed = false;
  for (const auto& [key, original] : newest) {
    try {
      const auto reproduced = reproduce_result(arguments, original, checkpoint);
      if (!reproduced) return Exit::interrupted;
      for (const std::string& line : reproduction_lines(original, *reproduced, arguments.margin()))
        tell(line);
      ++ran;
      failed = failed || reproduced->failed();
    } catch (const Error& error) {
      if (!error.is_refusal()) throw;
      tell(fmt::format("Result {} is not run again: {}", original.id.text, error.what()));
    }
    tell("");
  }
  return failed ? Exit::failed : ran == 0 ? Exit::bad_input : Exit::fine;
}

Exit audit_weights(const Arguments& arguments) {
  arguments.format();
  const std::string hash = audited_hash(arguments);
  const Exit rerun =
      arguments.has("--rerun") && !arguments.is_from_login() ? rerun_audited(arguments, hash) : Exit::fine;
  if (rerun == Exit::interrupted) return rerun;
  const Exit audit = run_beside_database(
      "audit", arguments.with(kAudited, hash).without({"--rerun", "--checkpoint"}), audit_stored);
  return audit == Exit::fine ? rerun : audit;
}

}  // namespace

Command audit_command() {
  std::vector<Option> options = {
      {kAudited, "", "A checkpoint's or a shard's hash, its first digits, or the weights themselves",
       Option::Count::required},
      {"--results", "", "List each result, with its id"},
      {"--rerun", "",
       "First reproduce the newest result of each hardware class, engine and precision, with the options "
       "below"}};
  std::ranges::copy(reproduce_options(), std::back_inserter(options));
  return {"audit", "Say whether the results from one set of weights reproduce", options, audit_weights,
          Reach::chooses};
}

}  // namespace nightbench
