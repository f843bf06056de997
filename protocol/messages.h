#pragma once

// What agents and clients say to a coordinator, and it to them. A message is one frame of JSON: its fields,
// its "type", and the "protocol" version. Raw bytes, if it has any, follow a NUL. See docs/architecture.md.

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/error.h"
#include "core/hardware.h"
#include "core/progress.h"
#include "core/role.h"
#include "core/tidying.h"

namespace nightbench {

// Fields and types may be added within a version. Anything else needs a new one.
// Unknown keys are passed over, so raise this whenever a peer that ignored a new key would do the wrong
// thing.
inline constexpr int kProtocolVersion = 2;
inline constexpr size_t kMaxMessageBytes = size_t{64} << 20;
inline constexpr size_t kMaxWholeImportBytes = size_t{64} << 10;
inline constexpr size_t kMaxSentImportBytes = size_t{63} << 20;

// Ten heartbeats, so that a busy machine or a short outage costs no work.
inline constexpr Seconds kDefaultLease = 30;

constexpr auto names_of(Fault /*unused*/) {
  return spellings("input", "environment", "unsupported", "out_of_memory", "disk_full");
}

NIGHTBENCH_ENUM(SweepAction, pause, resume, cancel)

namespace message {

struct Empty {
  NIGHTBENCH_FIELDS()
};

// From an agent: renews the lease of each job that it lists.
struct Heartbeat {
  static constexpr std::string_view kName = "heartbeat";
  std::vector<HeldJob> held;
  AgentCondition condition;
  Seconds sent_at = 0;                  // by the agent's steady clock
  std::optional<Seconds> time_left{};   // until the agent must stop
  std::optional<Seconds> time_limit{};  // `time_left` when the agent started
  bool takes_batches = false;           // it understands an Assign's `followers`, and Recall
  // Followers that it will not start. They are listed once, so if this is lost their leases run out.
  std::vector<HeldJob> returned{};
  NIGHTBENCH_FIELDS(held, condition, sent_at, time_left, time_limit, takes_batches, returned)
};

// From an agent: who it is, and all that it holds. A job of its own that is not listed is given out again.
struct Hello {
  static constexpr std::string_view kName = "hello";
  AgentProfile profile;
  Heartbeat beat;

  static void fields(auto& self, auto&& field) {
    NIGHTBENCH_EACH_FIELD(profile);
    Heartbeat::fields(self.beat, field);
  }
};

// From an agent, again and again until it is acknowledged.
struct Report {
  static constexpr std::string_view kName = "report";
  JobId job_id;
  std::string record;  // the Result as canonical JSON: see core/result.h
  std::string log;
  NIGHTBENCH_FIELDS(job_id, record, log)
};

// From an agent that is stopping, so that its jobs need not wait for their leases to run out.
struct Goodbye : Empty {
  static constexpr std::string_view kName = "goodbye";
};

// The answer to a hello or a heartbeat.
struct Welcome {
  static constexpr std::string_view kName = "welcome";
  Seconds lease = kDefaultLease;
  Seconds sent_at = 0;  // copied from the message that this answers
  double time = 0;      // the coordinator's, in seconds since 1970
  bool needed = false;  // a sweep that the agent serves is unfinished
  NIGHTBENCH_FIELDS(lease, sent_at, time, needed)
};

// To an agent that the coordinator does not know, as after a restart: say hello.
struct Introduce : Empty {
  static constexpr std::string_view kName = "introduce";
};

struct Assign {
  static constexpr std::string_view kName = "assign";
  int slot = 0;
  Job job;
  std::vector<Job>
      partners{};  // the rest of the pair_on group, to build and fetch for before the first job runs
  // With `job`, these make a batch: the slot runs them in a row, and only then reports them all. It returns
  // those that it has not started `batch_window` after this message came.
  std::vector<Job> followers{};
  Seconds batch_window = 0;  // 0 for a job that is in no batch
  NIGHTBENCH_FIELDS(slot, job, partners, followers, batch_window)
};

// To an agent that has a batch: start no more followers, and return them.
struct Recall : Empty {
  static constexpr std::string_view kName = "recall";
};

// To an agent that is running a job which is no longer its own.
struct Abort {
  static constexpr std::string_view kName = "abort";
  JobId job_id;
  int attempt = 0;  // a later attempt at the job is not aborted
  NIGHTBENCH_FIELDS(job_id, attempt)
};

// The answer to a report: the agent can stop resending it. If `stored` is false, as for a job that a restored
// database lacks, the agent must keep the result.
struct Acknowledge {
  static constexpr std::string_view kName = "acknowledge";
  JobId job_id;
  bool stored = true;
  NIGHTBENCH_FIELDS(job_id, stored)
};

// From an agent, for the checkpoint, source or files of a job that it was given. An offset counts through all
// of its files.
struct Fetch {
  static constexpr std::string_view kName = "fetch";
  JobId job_id;
  int64_t offset = 0;
  Payload payload = Payload::model;
  NIGHTBENCH_FIELDS(job_id, offset, payload)
};

struct Chunk {
  static constexpr std::string_view kName = "chunk";
  int64_t offset = 0;
  std::string version;  // differs when the file may have changed
  std::string bytes;
  NIGHTBENCH_FIELDS(offset, version)
};

}  // namespace message

// From clients. Each request is safe to repeat, and is answered by Done unless it says otherwise.
namespace message {

// Sent over a connection that is authenticated with an invitation's key.
struct Enrol {
  static constexpr std::string_view kName = "enrol";
  std::string public_key;
  Role role = Role::agent;
  std::string name;
  NIGHTBENCH_FIELDS(public_key, role, name)
};

struct Submit {
  static constexpr std::string_view kName = "submit";
  Submission submission;
  std::optional<Seconds> time_left;  // a duration, so that the two clocks need not agree
  NIGHTBENCH_FIELDS(submission, time_left)
};

// A large sweep that is about to be submitted, so that the coordinator can check its plan while the submitter
// does. It stores nothing.
struct Prepare {
  static constexpr std::string_view kName = "prepare";
  Submission submission;  // its models and repositories are not resolved yet
  NIGHTBENCH_FIELDS(submission)
};

// Uploads a piece of a checkpoint. With no bytes, it asks how far the upload has come. Answered by Stored.
struct Store {
  static constexpr std::string_view kName = "store";
  std::vector<CheckpointFile> files;
  int64_t offset = 0;
  std::string bytes;
  NIGHTBENCH_FIELDS(files, offset)
};

struct Stored {
  static constexpr std::string_view kName = "stored";
  int64_t offset = 0;      // where to go on from
  bool rereading = false;  // the coordinator is still hashing an earlier partial upload; ask again
  NIGHTBENCH_FIELDS(offset, rereading)
};

struct Control {
  static constexpr std::string_view kName = "control";
  std::string sweep;  // an id, a name or "last"
  SweepAction action = SweepAction::pause;
  NIGHTBENCH_FIELDS(sweep, action)
};

// Runs again each job of the sweep whose result has any of these statuses or flags.
struct Retry {
  static constexpr std::string_view kName = "retry";
  std::string sweep;
  std::set<Status> statuses;
  std::set<Flag> flags;
  Secrets secrets{};  // sent again, since the coordinator forgets them when a sweep ends
  NIGHTBENCH_FIELDS(sweep, statuses, flags, secrets)
};

// Answered by Progress.
struct Watch {
  static constexpr std::string_view kName = "watch";
  std::optional<std::string> sweep;  // if empty, the recent sweeps
  NIGHTBENCH_FIELDS(sweep)
};

struct Progress {
  static constexpr std::string_view kName = "progress";
  std::vector<SweepProgress> sweeps;
  NIGHTBENCH_FIELDS(sweeps)
};

// Asks for the fleet's connected agents. Answered by Agents.
struct ListAgents : Empty {
  static constexpr std::string_view kName = "list_agents";
};

struct Agents {
  static constexpr std::string_view kName = "agents";
  std::vector<AgentProfile> profiles;
  NIGHTBENCH_FIELDS(profiles)
};

// Runs a read-only command on the coordinator's machine. Repeat it with the same id to poll for the Answer.
struct Ask {
  static constexpr std::string_view kName = "ask";
  std::string id;
  std::string command;
  std::map<std::string, std::vector<std::string>> arguments;
  int64_t offset = 0;  // in its output
  NIGHTBENCH_FIELDS(id, command, arguments, offset)
};

struct Answer {
  static constexpr std::string_view kName = "answer";
  std::optional<int> exit_code;  // none while it runs
  std::string remarks;           // its standard error
  int64_t size = 0;              // the size of the whole output, of which `bytes` is a piece
  int64_t offset = 0;
  std::string bytes;
  NIGHTBENCH_FIELDS(exit_code, remarks, size, offset)
};

// Answered by Invited.
struct Invite {
  static constexpr std::string_view kName = "invite";
  int uses = 1;
  Seconds lifetime = 0;
  Role role = Role::agent;
  NIGHTBENCH_FIELDS(uses, lifetime, role)
};

struct Invited {
  static constexpr std::string_view kName = "invited";
  std::string token;
  NIGHTBENCH_FIELDS(token)
};

// A file of up to kMaxWholeImportBytes for `nightbench import`. Answered by Imported.
struct Import {
  static constexpr std::string_view kName = "import";
  std::string file;
  std::vector<std::string> sets;  // KEY=VALUE, from --set
  std::optional<std::string> unit;
  bool replace = false;
  std::string bytes;
  NIGHTBENCH_FIELDS(file, sets, unit, replace)
};

// A piece of a larger file, or with no bytes a question after it. Answered by Stored, and at last by
// Imported.
struct ImportPart : Import {
  static constexpr std::string_view kName = "import_part";
  std::string id;  // 16 hex digits, which the sender draws
  int64_t size = 0;
  int64_t offset = 0;
  NIGHTBENCH_FIELDS(file, sets, unit, replace, id, size, offset)
};

struct Imported : ImportCounts {
  static constexpr std::string_view kName = "imported";
};

// A piece of a database that is being imported. Answered by Imported.
struct Merge : MergePart {
  static constexpr std::string_view kName = "merge";
};

// Adds a tag or a note, or removes it.
struct Relabel {
  static constexpr std::string_view kName = "relabel";
  Label label;
  bool removes = false;
  NIGHTBENCH_FIELDS(label, removes)
};

struct Retract {
  static constexpr std::string_view kName = "retract";
  std::vector<ResultId> results;
  std::string why;
  bool undoes = false;
  NIGHTBENCH_FIELDS(results, why, undoes)
};

struct Revoke {
  static constexpr std::string_view kName = "revoke";
  std::string key;  // a name, or the first digits of an id
  NIGHTBENCH_FIELDS(key)
};

// The request has been carried out and committed.
struct Done {
  static constexpr std::string_view kName = "done";
  std::string remark;  // for the user
  SweepId sweep;
  size_t count = 0;  // how many jobs a Retry made, or results a Relabel or Retract changed
  NIGHTBENCH_FIELDS(remark, sweep, count)
};

// Rejects a request. Its form never changes, so that a peer of another version can be told to upgrade.
struct Refusal {
  static constexpr std::string_view kName = "refusal";
  Fault fault = Fault::input;
  std::string reason;
  NIGHTBENCH_FIELDS(fault, reason)
};

}  // namespace message

using Message =
    std::variant<message::Hello, message::Heartbeat, message::Report, message::Goodbye, message::Welcome,
                 message::Introduce, message::Assign, message::Abort, message::Acknowledge, message::Enrol,
                 message::Fetch, message::Chunk, message::Submit, message::Store, message::Stored,
                 message::Control, message::Retry, message::Watch, message::Progress, message::ListAgents,
                 message::Agents, message::Ask, message::Answer, message::Invite, message::Invited,
                 message::Import, message::Imported, message::Revoke, message::Done, message::Refusal,
                 message::Prepare, message::Merge, message::Relabel, message::Retract, message::ImportPart,
                 message::Recall>;

// Throws an input error past kMaxMessageBytes: ZeroMQ would drop such a frame without a word.
std::string encode_message(const Message& message);
// Throws an input error for a malformed message, and an `unsupported` one for another protocol version.
Message decode_message(std::string_view frame, std::string_view sender = "the coordinator",
                       std::string_view receiver = "this machine");

}  // namespace nightbench
