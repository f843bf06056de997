#include "storage/verify.h"

#include <algorithm>

#include "base/json.h"
#include "checkpoints/hashing.h"
#include "cli/command.h"
#include "cli/remote.h"
#include "cli/terminal.h"
#include "workflows/bundles.h"

namespace nightbench {
namespace {

std::string expected_hash(const Arguments& arguments) {
  const std::string hash = lowercase(trim(arguments.text("--expect").value_or("")));
  if (arguments.has("--expect") && !is_hex(hash, 64))
    throw input_error("--expect takes all 64 hex digits of a hash");
  return hash;
}

// The hash goes to standard output, alone, for publishing; but not that of something that has been changed.
Exit conclude_check(const Arguments& arguments, const std::string& hash, size_t results,
                    const std::vector<std::string>& faults, const std::string& all_clear,
                    const ChainCheck* chain = nullptr) {
  if (const TableFormat format = arguments.format(); format != TableFormat::table) {
    print(render({{"intact", "sha256", "results", "faults", "retracted", "purged"},
                  {{faults.empty(), Cell::text(hash), hash.empty() ? Cell() : Cell(results),
                    Cell::nested(to_json_text(faults)), chain != nullptr ? Cell(chain->retracted) : Cell(),
                    chain != nullptr ? Cell(chain->purged) : Cell()}}},
                 format));
  } else if (faults.empty()) {
    print(hash + "\n");
  }
  for (const std::string& fault : faults) tell("fault: " + fault);
  if (faults.empty()) tell(all_clear);
  return faults.empty() ? Exit::fine : Exit::failed;
}

// Each --checkpoint has to be among those that `known` gives for its hash.
void confirm_weights(const Arguments& arguments,
                     const std::function<std::vector<Checkpoint>(const std::string&)>& known,
                     std::vector<std::string>& faults) {
  for (const std::string& path : arguments.all("--checkpoint")) {
    const Checkpoint found = rehash_checkpoint(path);
    const std::vector<Checkpoint> recorded = known(found.sha256);
    const auto same_weights = [&](const Checkpoint& other) { return other.sha256 == found.sha256; };
    const auto same_config = [&](const Checkpoint& other) {
      return same_weights(other) &&
             (!other.config_sha256 || !found.config_sha256 || other.config_sha256 == found.config_sha256);
    };
    if (std::ranges::any_of(recorded, same_config)) {
      tell(fmt::format("{} has the weights {}.", path, found.sha256));
    } else if (std::ranges::any_of(recorded, same_weights)) {
      faults.push_back(fmt::format("{} has the weights, but another config.json", path));
    } else {
      faults.push_back(
          fmt::format("{} has the hash {}, and no result is from those weights", path, found.sha256));
    }
  }
}

Exit verify_bundle(const Arguments& arguments) {
  const std::string expected = expected_hash(arguments);
  BundleCheck check = check_bundle(arguments.required("BUNDLE"));
  if (!expected.empty() && expected != check.sha256)
    check.faults.push_back(fmt::format("the bundle's hash is {}, not the expected one", check.sha256));
  confirm_weights(arguments, [&](const std::string&) { return check.checkpoints; }, check.faults);
  return conclude_check(
      arguments, check.sha256, check.results, check.faults,
      fmt::format("The bundle is intact: its table of {} follows from the samples of its {}.",
                  counted(check.rows, "row"), counted(check.results, "result")));
}

std::string withdrawn_text(const ChainCheck& check) {
  return (check.retracted > 0 ? fmt::format(" Retracted: {} of them.", check.retracted) : "") +
         (check.purged > 0 ? fmt::format(" Purged: {} more.", check.purged) : "");
}

Exit verify_chain(const Arguments& arguments) {
  const std::string expected = expected_hash(arguments);
  Sqlite database = open_reader(arguments.database());
  ChainCheck check = check_chain(database, expected);
  if (check.fault_count > check.faults.size())
    check.faults.push_back(fmt::format("and {} more", check.fault_count - check.faults.size()));
  if (!expected.empty() && expected != check.head && !check.expected_after) {
    check.faults.emplace_back(
        "the expected hash was never the head of these results: some that it covered have been edited, "
        "removed or reordered, or it is another database's");
  }
  return conclude_check(
      arguments, check.head, check.results, check.faults,
      fmt::format("The chain of {} is intact.{}{}", counted(check.results, "result"), withdrawn_text(check),
                  check.expected_after
                      ? fmt::format(" The expected hash covers the first {}.", *check.expected_after)
                      : ""),
      &check);
}

Exit verify_evidence(const Arguments& arguments) {
  arguments.format();
  if (arguments.has("BUNDLE")) return verify_bundle(arguments);
  std::vector<std::string> faults;
  const auto recorded = [&](const std::string& hash) {
    std::map<std::optional<std::string>, Checkpoint> by_config;
    for (const StoredResult& stored : arguments.client().results("checkpoint = " + hash)) {
      const Checkpoint checkpoint = from_record(stored.record).checkpoint.value();
      by_config.emplace(checkpoint.config_sha256, checkpoint);
    }
    return mapped(by_config, [](const auto& entry) { return entry.second; });
  };
  confirm_weights(arguments, recorded, faults);
  if (!faults.empty()) return conclude_check(arguments, "", 0, faults, "");
  return run_beside_database("verify", arguments.without({"--checkpoint"}), verify_chain);
}

}  // namespace

Command verify_command() {
  return {"verify",
          "Check the database's hash chain, or a bundle, and print the hash to publish",
          {{"BUNDLE", "FILE", "A bundle, which needs no database"},
           {"--expect", "HASH", "One that was published"},
           {"--checkpoint", "PATH", "Weights to confirm", Option::Count::repeated},
           kFormatOption},
          verify_evidence,
          Reach::chooses};
}

}  // namespace nightbench
