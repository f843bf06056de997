#include "client/client.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "analysis/audit.h"
#include "analysis/filter.h"
#include "base/folders.h"
#include "base/packing.h"
#include "client/kept_payloads.h"
#include "client/liveness.h"
#include "client/upload.h"
#include "coordinator/coordinator.h"
#include "formats/jsonl.h"
#include "machine/host.h"
#include "protocol/membership.h"
#include "storage/fleet.h"
#include "storage/imports.h"
#include "storage/merge.h"
#include "storage/sweeps.h"
#include "storage/tidying.h"

namespace nightbench {
namespace {

constexpr Seconds kClientPatience = 10;

void check_size_to_send(uint64_t bytes) {
  if (bytes > kMaxSentImportBytes)
    throw input_error("a coordinator takes files of up to {} MiB; split it, or import it while none is up",
                      kMaxSentImportBytes >> 20);
}

Membership login_membership() { return Membership(data_folder() / "login"); }

}  // namespace

std::string log_in(const std::string& token) {
  const std::string name = environment_variable("USER").value_or("login") + "@" + host_name();
  return login_membership().join(Invitation::from_token(token), Role::submit, name).coordinator.address;
}

bool log_out() { return login_membership().forget(); }

std::optional<RemoteTarget> current_login() { return login_membership().load(); }

Client::Client(DatabasePath database)
    : database_(std::move(database)), target_(database_->socket()), requester_(target_, kClientPatience) {}

Client::Client(const RemoteTarget& coordinator)
    : target_(coordinator), requester_(target_, kClientPatience) {}

std::vector<SweepProgress> Client::progress(const std::optional<std::string>& sweep) {
  if (!database_) return requester_.ask<message::Progress>(message::Watch{sweep}).sweeps;
  if (!reader_) reader_ = open_reader(*database_);
  std::vector<SweepProgress> sweeps = progress_of(*reader_, sweep);
  for (SweepProgress& one : sweeps) check_serving(*database_, *reader_, one);
  return sweeps;
}

std::vector<AgentProfile> Client::agents() {
  if (!database_) return requester_.ask<message::Agents>(message::ListAgents{}).profiles;
  if (!database_->coordinator_is_up()) return {};
  Sqlite reader = open_reader(*database_);
  return connected_agents(reader);
}

void Client::require_coordinator() {
  if (!database_) {
    agents();
    return;
  }
  // Scripts start a coordinator in the background, and go straight on.
  for (const Seconds deadline = steady_now() + 3; !database_->coordinator_is_up();
       std::this_thread::sleep_for(std::chrono::milliseconds(20))) {
    if (steady_now() > deadline) {
      throw environment_error(
          "no coordinator is serving {}; start one with nightbench coordinator, or use nightbench run",
          database_->file().native());
    }
  }
}

void Client::prepare(const Submission& submission) {
  if (database_ && !database_->coordinator_is_up()) return;
  try {
    Requester(target_, 1)
        .ask<message::Done>(message::Prepare{{.id = submission.id,
                                              .file = submission.file,
                                              .text = submission.text,
                                              .sets = submission.sets}});
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): submit() reports any fault
  }
}

void Client::submit(Submission submission, std::optional<double> until, const DownloadProgress& progress) {
  const auto holds = database_ ? keep_payloads(*database_, submission) : std::vector<Descriptor>();
  for (const auto& entry : submission.payloads()) {
    if (database_) continue;
    with_context(entry.first, [&] {
      upload_checkpoint(target_, *entry.second, [&](int64_t done, int64_t total) {
        if (progress) progress(entry.first, done, total);
      });
    });
  }
  requester_.ask<message::Done>(
      message::Submit{submission, until ? std::optional(*until - wall_now()) : std::nullopt});
}

std::string Client::invite(const message::Invite& request) {
  require_coordinator();
  return requester_.ask<message::Invited>(request).token;
}

message::Done Client::change(const Message& request) {
  if (database_) open_reader(*database_);  // so that a mistyped path makes no database
  auto writer = database_ ? try_open_writer(*database_) : std::nullopt;
  if (!writer) return requester_.ask<message::Done>(request);
  shrink_cache(writer->database);
  const Peer self{"", "self"};
  const auto answers = Coordinator(*database_, writer->database, {}, std::nullopt, 0)
                           .round({{self, encode_message(request)}}, 0, false);
  return std::get<message::Done>(read_answer(answers.frames.at(0).second));
}

std::optional<Writer> Client::own_writer() {
  if (database_) make_folders(database_->file().parent_path());
  for (const Seconds deadline = steady_now() + 600; database_ && !database_->coordinator_is_up();
       std::this_thread::sleep_for(std::chrono::milliseconds(20))) {
    if (auto writer = try_open_writer(*database_)) return writer;
    if (steady_now() > deadline)
      throw environment_error("another program is writing {}", database_->file().native());
  }
  return std::nullopt;
}

ImportCounts Client::merge(Sqlite& other, const std::function<void(const StoredResult&)>& check) {
  std::optional<Writer> writer = own_writer();
  std::optional<Transaction> whole;
  if (writer) whole.emplace(writer->database);
  ImportCounts counts;
  for_each_part(other, [&](MergePart&& part) {
    for (const StoredResult& stored : part.results) check(stored);
    if (writer) return merge_part(writer->database, part, counts);
    const auto done = requester_.ask<message::Imported>(message::Merge{std::move(part)});
    counts.added += done.added;
    counts.present += done.present;
    counts.corrected += done.corrected;
    counts.doubled += done.doubled;
    counts.purged += done.purged;
    counts.remarks += done.remarks;
    if (!done.sweep.empty()) counts.sweep = done.sweep;
  });
  if (whole) whole->commit();
  return counts;
}

std::vector<ResultId> Client::result_ids(const std::string& filter) {
  std::vector<ResultId> ids;
  if (database_) {
    Sqlite database = open_reader(*database_);
    const Transaction snapshot(database);
    Filter(database, filter, Judging::single_results).for_each(database, [&](const ResultRow& row) {
      ids.push_back(row.id);
    });
    return ids;
  }
  // It has a line for each row, between the two that have the brackets.
  for_each_line(
      output_there("query", {{"FILTER", {filter}}, {"--results", {"true"}}, {"--format", {"json"}}}),
      [&](std::string_view line) {
        if (line.starts_with('{'))
          ids.push_back(decoded<ResultId>(parse_json(line.substr(0, line.rfind('}') + 1)).at("result_id")));
        return true;
      });
  return ids;
}

LazyList<std::string> Client::read_for_import(const Path& file) {
  const auto check = [&](uint64_t bytes) {
    if (bytes <= kMaxImportBytes && bytes > kMaxSentImportBytes &&
        (!database_ || database_->coordinator_is_up()))
      with_context(file.native(), [&] { check_size_to_send(bytes); });
  };
  std::error_code unknown;
  if (const uint64_t size = std::filesystem::file_size(file, unknown); !unknown) check(size);
  LazyList<std::string> pieces = read_in_pieces(file, kMaxImportBytes);
  if (unknown) check(total_size(pieces));
  return pieces;
}

message::Imported Client::import_file(const message::Import& request, const LazyList<std::string>& pieces,
                                      const ParsedImport& parsed) {
  if (auto writer = own_writer())
    return {store_import(writer->database, {request.file, parsed.format, pieces}, parsed.results,
                         request.replace)};
  if (total_size(pieces) > kMaxWholeImportBytes) return send_in_parts(request, pieces);
  message::Import whole = request;
  whole.bytes = whole_text(pieces);
  return requester_.ask<message::Imported>(whole);
}

message::Imported Client::send_in_parts(const message::Import& request, const LazyList<std::string>& pieces) {
  const size_t size = total_size(pieces);
  check_size_to_send(size);
  message::ImportPart part{request, random_hex(16), static_cast<int64_t>(size)};
  for (;;) {
    const auto at = static_cast<size_t>(part.offset);
    part.bytes = at < size ? pieces.at(at / kPieceBytes)->substr(at % kPieceBytes) : "";
    if (part.bytes.empty()) std::this_thread::sleep_for(std::chrono::milliseconds(20));
    const Message answer = requester_.exchange(part);
    if (const auto* imported = std::get_if<message::Imported>(&answer)) return *imported;
    if (!std::holds_alternative<message::Stored>(answer))
      throw environment_error("the coordinator at {} gave an answer of the wrong kind", describe(target_));
    part.offset = std::get<message::Stored>(answer).offset;
  }
}

LazyList<StoredResult> Client::results(const std::string& filter) {
  SpilledList<StoredResult> found;
  if (database_) {
    Sqlite database = open_reader(*database_);
    const Transaction snapshot(database);
    Filter(database, filter).for_each(database, [&](const ResultRow& row) {
      found.add(stored_result(database, row));
    });
  } else if (!parse_json(whole_text(output_there(
                             "query", {{"FILTER", {filter}}, {"--limit", {"1"}}, {"--format", {"json"}}})))
                  .empty()) {
    for_each_line(output_there("export", {{"FILTER", {filter}}, {"--as", {"jsonl"}}}),
                  [&](std::string_view line) {
                    found.add(read_jsonl_line(parse_json(line)));
                    return true;
                  });
  }
  return found.list();
}

StoredResult Client::result(const std::string& id) {
  if (!database_) {
    const std::string record = whole_text(output_there("show", {{"RESULT", {id}}, {"--record", {"true"}}}));
    return {record, sha256(record), ""};
  }
  Sqlite database = open_reader(*database_);
  return require_result(database, id);
}

std::string Client::checkpoint(const std::string& hash) {
  if (!database_)
    return parse_json(whole_text(output_there("audit", {{"HASH_OR_PATH", {hash}}, {"--format", {"json"}}})))
        .at(0)
        .at("checkpoint_sha256");
  Sqlite database = open_reader(*database_);
  return resolve_checkpoint(database, hash);
}

LazyList<std::string> Client::output_there(const std::string& command,
                                           const std::map<std::string, std::vector<std::string>>& arguments) {
  constexpr std::string_view kPrefix = "error: ";
  Spill output;
  const message::Answer answer =
      run_there(command, arguments, [&](std::string_view piece) { output.add(piece); });
  if (answer.exit_code <= 1) return std::move(output).list();
  const std::string_view said = trim(answer.remarks);
  throw Error(answer.exit_code == 2 ? Fault::input : Fault::environment,
              std::string(said.substr(said.starts_with(kPrefix) ? kPrefix.size() : 0)));
}

message::Answer Client::run_there(const std::string& command,
                                  const std::map<std::string, std::vector<std::string>>& arguments,
                                  const std::function<void(std::string_view)>& write) {
  message::Ask ask{random_hex(16), command, arguments};
  for (Seconds pause = 0.005;;) {
    auto answer = requester_.ask<message::Answer>(ask);
    if (!answer.exit_code) {
      std::this_thread::sleep_for(std::chrono::duration<double>(pause = std::min(1.5 * pause, 0.5)));
      continue;
    }
    if (answer.offset != ask.offset || (answer.bytes.empty() && ask.offset < answer.size))
      throw environment_error("the coordinator's answer is incomplete");
    if (!answer.bytes.empty()) write(answer.bytes);
    ask.offset += std::ssize(answer.bytes);
    if (ask.offset >= answer.size) return answer;
  }
}

}  // namespace nightbench
