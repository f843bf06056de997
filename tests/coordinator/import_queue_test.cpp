#include "coordinator/import_queue.h"

#include <thread>

#include "base/digest.h"
#include "formats/jsonl.h"
#include "storage/records.h"
#include "storage/verify.h"
#include "tests/support/expect.h"
#include "tests/support/fixtures.h"

namespace nightbench {

// Each slice stores one result.
class ImportQueueing : public testing::Test {
 protected:
  ImportQueueing() { restart(); }

  void restart() {
    queue.emplace(path, Seconds{0}, [](const std::string&) {});
  }

  static std::string line_of(int job, const std::string& machine = "box") {
    Result result = fake_result(std::to_string(job), {}, {{"wall.latency", {"s", {1.0}, {}}}});
    result.machine_name = machine;
    const std::string record = to_record(result);
    return jsonl_line({record, sha256(record), ""});
  }

  // In two parts, of which the first comes twice.
  void send(const std::string& bytes) {
    part = {{"sent.txt"}, random_hex(16), std::ssize(bytes)};
    for (const size_t offset : {0U, 0U, 100U}) {
      part.offset = static_cast<int64_t>(offset);
      part.bytes = bytes.substr(offset, offset == 0 ? 100 : bytes.size());
      EXPECT_EQ(std::get<message::Stored>(queue->receive(part, now)).offset,
                part.offset + std::ssize(part.bytes));
    }
    part.offset = part.size;
    part.bytes.clear();
  }
  void advance_until(const std::function<bool()>& holds) {
    for (const Seconds deadline = steady_now() + 60; !holds() && steady_now() < deadline;
         std::this_thread::yield())
      queue->advance(writer.database, now += 1e-6);
  }
  Message outcome() {
    advance_until([&] { return !std::holds_alternative<message::Stored>(queue->receive(part, now)); });
    return queue->receive(part, now);
  }
  int64_t count(const std::string& table) { return writer.database.integer("SELECT count(*) FROM " + table); }
  bool has_files() const { return !std::filesystem::is_empty(path.state_folder() / "imports"); }

  ScratchFolder folder;
  DatabasePath path{folder.path() / "r.db"};
  Writer writer = try_open_writer(path).value();
  std::optional<ImportQueue> queue;
  message::ImportPart part;
  Seconds now = 0;
};

TEST_F(ImportQueueing, StoresAFileOverSeveralRoundsAndFinishesItAfterARestart) {
  std::string rows;
  for (int threads = 1; threads <= 5; ++threads)
    rows += fmt::format(R"({{"n_prompt":512,"n_gen":0,"n_threads":{},"avg_ns":1000000000,"avg_ts":512}})"
                        "\n",
                        threads);
  send(rows);
  advance_until([&] { return count("results") > 1; });
  EXPECT_EQ(count("results"), 2);
  EXPECT_THAT(check_chain(writer.database, "").faults, testing::IsEmpty());
  EXPECT_TRUE(has_unfinished_import(path));
  restart();
  advance_until([&] { return count("results") == 5; });  // with no word from the sender
  const auto imported = std::get<message::Imported>(outcome());
  EXPECT_EQ(std::pair(imported.added, imported.present), std::pair(size_t{5}, size_t{0}));
  EXPECT_EQ(count("imports"), 1);
  EXPECT_EQ(writer.database.integer("SELECT results FROM imports WHERE content = ?", Blob{rows}), 5);
  EXPECT_THAT(check_chain(writer.database, "").faults, testing::IsEmpty());
  EXPECT_FALSE(has_files());
}

TEST_F(ImportQueueing, GivesUpAFileDuringWhichCoordinatorsDieButNotForOrderlyStops) {
  send(line_of(1) + line_of(2));
  advance_until([&] { return count("results") == 1; });
  for (int stop = 0; stop < 6; ++stop) {
    restart();
    queue->advance(writer.database, now);
  }
  restart();
  std::deque<ImportQueue> dead;  // none has been destroyed when the next starts
  for (int death = 0; death < 3; ++death)
    dead.emplace_back(path, Seconds{0}, [](const std::string&) {}).receive(part, now);
  EXPECT_TRUE(has_unfinished_import(path));
  EXPECT_THAT(error_of([&] { queue->receive(part, now); }), HasSubstr("import the file again"));
  EXPECT_FALSE(has_files());
  send(line_of(1) + line_of(2));
  EXPECT_EQ(std::get<message::Imported>(outcome()).added, 1);
}

TEST_F(ImportQueueing, AFileWhoseLastResultIsRefusedLeavesNothing) {
  insert_record(writer.database, read_jsonl_line(parse_json(line_of(9))));
  const std::string good = line_of(1) + line_of(2);
  for (const auto& [last, reason] : {std::pair(line_of(9, "other"), "differs from the one"),
                                     std::pair(line_of(1, "other"), "differs from the one"),
                                     std::pair(line_of(3).substr(0, 300), "cut off")}) {
    send(good + last);
    EXPECT_THAT(std::get<message::Refusal>(outcome()).reason, HasSubstr(reason));
    EXPECT_EQ(count("results"), 1);
    EXPECT_EQ(count("source_rows"), 0);
    EXPECT_FALSE(has_files());
  }
}

TEST_F(ImportQueueing, AnUploadThatIsCutOffStartsAgainOrIsForgotten) {
  part = {{.file = "f", .bytes = "abc"}, random_hex(16), 10};
  queue->receive(part, now);
  restart();
  part.offset = 3;
  EXPECT_EQ(std::get<message::Stored>(queue->receive(part, now)).offset, 0);
  EXPECT_TRUE(has_files());
  queue->advance(writer.database, now + 601);
  EXPECT_FALSE(has_files());

  queue->receive(part, now);
  ImportQueue(path, std::nullopt, [](const std::string&) {}).advance(writer.database, now);
  EXPECT_FALSE(has_files());
}

TEST_F(ImportQueueing, RefusesTheFirstPartOfAFileThatIsTooLargeOrHasNoProperId) {
  const auto refusal = [&](const std::string& id, size_t size) {
    return error_of([&] { queue->receive({{.bytes = "abc"}, id, static_cast<int64_t>(size)}, now); });
  };
  EXPECT_THAT(refusal(random_hex(16), kMaxSentImportBytes + 1), HasSubstr("has from 1 to"));
  EXPECT_THAT(refusal(random_hex(16), 2), HasSubstr("longer than"));
  EXPECT_THAT(refusal("results.json", 3), HasSubstr("16 hex digits"));
}

}  // namespace nightbench
