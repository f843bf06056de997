#pragma once

#include <functional>
#include <optional>

#include "checkpoints/download.h"
#include "formats/large_imports.h"
#include "protocol/connection.h"
#include "storage/database.h"

namespace nightbench {

// Makes commands that name no database go to the token's coordinator. Returns its address.
std::string log_in(const std::string& token);
// Returns false if there was no login.
bool log_out();
std::optional<RemoteTarget> current_login();

// A command's access to sweeps and results: through a database on this machine, or over the network through
// the coordinator that the user is logged in to.
class Client {
 public:
  explicit Client(DatabasePath database);
  explicit Client(const RemoteTarget& coordinator);

  // Empty if this client talks to a remote coordinator.
  const std::optional<DatabasePath>& database() const { return database_; }

  // Returns the named sweep's progress, or that of recent sweeps. Throws an input error for an unknown name.
  std::vector<SweepProgress> progress(const std::optional<std::string>& sweep);
  // Returns the connected agents; none unless the fleet's coordinator is up.
  std::vector<AgentProfile> agents();

  // Throws an environment error unless a coordinator is up, or comes up within a moment.
  void require_coordinator();
  // Lets a running coordinator start expanding the plan of a sweep that is about to be submitted. This only
  // saves time, so failures are ignored.
  void prepare(const Submission& submission);
  // Uploads the checkpoints that a remote coordinator lacks. Returns once the sweep is committed.
  void submit(Submission submission, std::optional<double> until, const DownloadProgress& progress = {});
  std::string invite(const message::Invite& request);
  // Sends a request whose answer is message::Done. If no coordinator is up, this process briefly acts as one.
  message::Done change(const Message& request);

  // Reads a file to import. Throws an input error, as soon as it can, if it is too large for where it goes.
  LazyList<std::string> read_for_import(const Path& file);
  // `request` has no bytes: they are `pieces`, which parse to `parsed`.
  message::Imported import_file(const message::Import& request, const LazyList<std::string>& pieces,
                                const ParsedImport& parsed);

  // All or nothing, unless a coordinator is up: that takes it in parts. `check` may refuse a result.
  ImportCounts merge(Sqlite& other, const std::function<void(const StoredResult&)>& check);

  // The results that `query --results` lists.
  std::vector<ResultId> result_ids(const std::string& filter);
  LazyList<StoredResult> results(const std::string& filter);
  // result() and checkpoint() take a prefix of an id or hash, and throw an input error unless it is unique.
  StoredResult result(const std::string& id);
  std::string checkpoint(const std::string& hash);

  // Has a remote coordinator run a command that only reads. Its standard output goes to `write`, piece by
  // piece.
  message::Answer run_there(const std::string& command,
                            const std::map<std::string, std::vector<std::string>>& arguments,
                            const std::function<void(std::string_view)>& write);

 private:
  // Waits for another command that is writing. Nothing if there is a coordinator to ask instead.
  std::optional<Writer> own_writer();
  message::Imported send_in_parts(const message::Import& request, const LazyList<std::string>& pieces);
  // Like run_there, but returns the standard output, in pieces. Throws the command's error message if it is
  // refused.
  LazyList<std::string> output_there(const std::string& command,
                                     const std::map<std::string, std::vector<std::string>>& arguments);

  std::optional<DatabasePath> database_;
  std::optional<Sqlite> reader_;
  Target target_;
  Requester requester_;
};

}  // namespace nightbench
