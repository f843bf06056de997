#pragma once

#include <functional>
#include <optional>
#include <variant>

#include "checkpoints/download.h"
#include "formats/imports.h"
#include "protocol/connection.h"
#include "storage/database.h"

namespace nightbench {

// Makes commands that name no database go to the token's coordinator. Returns its address.
std::string log_in(const std::string& token);
// False if there was no login.
bool log_out();
std::optional<RemoteTarget> current_login();

// What a command may ask: of a database on this machine, or over the network of the coordinator that it is
// logged in to.
class Client {
 public:
  explicit Client(DatabasePath database);
  explicit Client(const RemoteTarget& coordinator);

  // Nothing for a remote one.
  const std::optional<DatabasePath>& database() const { return database_; }

  // Throws an input error if there is no such sweep. With no reference, the recent ones.
  std::vector<SweepProgress> progress(const std::optional<std::string>& sweep);
  // None unless the fleet's coordinator is up.
  std::vector<AgentProfile> agents();

  // Throws an environment error unless a coordinator is up, or comes up within a moment.
  void require_coordinator();
  // Lets a coordinator that is up start on the plan of a sweep that is to come. It does no harm if that
  // fails.
  void prepare(const Submission& submission);
  // Uploads the checkpoints that a remote coordinator lacks. Returns once the sweep is committed.
  void submit(Submission submission, std::optional<double> until, const DownloadProgress& progress = {});
  std::string invite(const message::Invite& request);
  // A request that Done answers. Where no coordinator is up, this process is one for a moment.
  message::Done change(const Message& request);

  // `imported` is what the request's file reads as.
  message::Imported import_file(const message::Import& request, const ImportedFile& imported);

  std::vector<StoredResult> results(const std::string& filter);
  // These two take the first digits of an id or a hash, and throw an input error unless those name just one.
  StoredResult result(const std::string& id);
  std::string checkpoint(const std::string& hash);

  // Has a remote coordinator run a command that only reads. Its standard output goes to `write`, piece by
  // piece.
  message::Answer run_there(const std::string& command,
                            const std::map<std::string, std::vector<std::string>>& arguments,
                            const std::function<void(std::string_view)>& write);

 private:
  // Its standard output. Throws what it says if it is refused.
  std::string output_there(const std::string& command,
                           const std::map<std::string, std::vector<std::string>>& arguments);

  std::optional<DatabasePath> database_;
  std::optional<Sqlite> reader_;
  Target target_;
  Requester requester_;
};

}  // namespace nightbench
