#include "storage/schema.h"

#include <array>

#include "base/error.h"
#include "base/json.h"
#include "core/requests.h"
#include "core/traits.h"
#include "storage/records.h"

namespace nightbench {
namespace {

constexpr int64_t kApplicationId = 0x4E424442;  // "NBDB"

// No STRICT tables: sqlite3 shells and Pythons older than 3.37 could not open the file at all.
constexpr std::string_view kFirstSchema = R"(
CREATE TABLE sweeps (
  number       INTEGER PRIMARY KEY,
  sweep_id     TEXT NOT NULL UNIQUE,
  name         TEXT NOT NULL,
  submission   TEXT NOT NULL,
  run_key      TEXT,
  total_jobs   INTEGER NOT NULL,
  waiting      TEXT,
  submitted_at TEXT NOT NULL,
  finished_at  TEXT,
  paused       INTEGER NOT NULL DEFAULT 0,
  dropped      INTEGER NOT NULL DEFAULT 0,
  until        REAL,
  sealed       INTEGER NOT NULL DEFAULT 0,
  unannounced  INTEGER NOT NULL DEFAULT 0  -- it has finished, and the coordinator's hooks have yet to run
);
CREATE INDEX sweeps_by_name ON sweeps (name);
CREATE INDEX sweeps_unannounced ON sweeps (number) WHERE unannounced;

-- The slots that opened new work to a sweep, in order. Replaying them gives its hardware classes back.
CREATE TABLE sweep_seats (
  sweep_id TEXT NOT NULL REFERENCES sweeps (sweep_id),
  seat     TEXT NOT NULL
);
CREATE INDEX sweep_seats_by_sweep ON sweep_seats (sweep_id);

-- Kept up with the results, so that progress costs the same however many there are.
CREATE TABLE sweep_counts (
  sweep_id TEXT NOT NULL REFERENCES sweeps (sweep_id),
  status   TEXT NOT NULL,
  jobs     INTEGER NOT NULL,
  seconds  REAL NOT NULL,
  PRIMARY KEY (sweep_id, status)
) WITHOUT ROWID;

-- A row is made when its job is first given out, or skipped.
CREATE TABLE jobs (
  job_id   TEXT PRIMARY KEY,
  sweep_id TEXT NOT NULL REFERENCES sweeps (sweep_id),
  queue    TEXT NOT NULL,
  point_id TEXT NOT NULL,
  trial    INTEGER NOT NULL,
  attempt  INTEGER NOT NULL,
  pair_id  TEXT,
  agent_id TEXT,
  slot     INTEGER,
  state    TEXT NOT NULL,
  given_to TEXT NOT NULL,
  incarnation TEXT NOT NULL,
  victims     TEXT NOT NULL,
  supersedes  TEXT
) WITHOUT ROWID;
CREATE UNIQUE INDEX jobs_by_superseded ON jobs (supersedes) WHERE supersedes IS NOT NULL;
CREATE INDEX jobs_by_sweep ON jobs (sweep_id, state);

CREATE TABLE agents (
  agent_id   TEXT PRIMARY KEY,
  profile    TEXT NOT NULL,
  connected  INTEGER NOT NULL,
  changed_at TEXT NOT NULL,
  condition  TEXT NOT NULL
);

-- Public keys only. An invitation may enrol others until it expires or is used up.
CREATE TABLE access_keys (
  number     INTEGER PRIMARY KEY,
  public_key TEXT NOT NULL UNIQUE,
  role       TEXT NOT NULL,
  name       TEXT NOT NULL,
  invited_by TEXT,     -- NULL for an invitation
  uses_left  INTEGER,
  expires_at TEXT,
  created_at TEXT NOT NULL,
  revoked_at TEXT
);

CREATE TABLE result_rows (
  number            INTEGER PRIMARY KEY,
  result_id         TEXT NOT NULL UNIQUE,
  sweep_id          TEXT,
  sweep_name        TEXT,
  point_id          TEXT,
  series_id         TEXT,
  job_id            TEXT UNIQUE,
  trial             INTEGER,
  pair_id           TEXT,
  supersedes        TEXT,
  status            TEXT NOT NULL,
  error             TEXT,
  flags             TEXT NOT NULL,
  engine            TEXT,
  model             TEXT,
  device            TEXT,
  precision         TEXT,
  checkpoint_sha256 TEXT,
  code_commit       TEXT,
  code_dirty        INTEGER,
  machine_id        TEXT,
  machine_name      TEXT,
  hardware_class    TEXT,
  hardware          TEXT,
  params            TEXT NOT NULL,
  output_sha256     TEXT,
  record_sha256     TEXT NOT NULL,
  source            TEXT NOT NULL,
  started_at        TEXT,
  finished_at       TEXT
);
CREATE INDEX results_by_sweep ON result_rows (sweep_id);
CREATE INDEX results_by_superseded ON result_rows (supersedes) WHERE supersedes IS NOT NULL;
CREATE INDEX results_by_series ON result_rows (series_id);
CREATE INDEX results_by_checkpoint ON result_rows (checkpoint_sha256);

-- The bytes that record_sha256 covers. The rows above and below are made from them.
CREATE TABLE result_records (
  result INTEGER PRIMARY KEY REFERENCES result_rows (number),
  record BLOB NOT NULL,
  log    TEXT NOT NULL
);

CREATE TABLE metric_rows (
  number INTEGER PRIMARY KEY,
  result INTEGER NOT NULL REFERENCES result_rows (number),
  metric TEXT NOT NULL,
  unit   TEXT NOT NULL,
  n      INTEGER NOT NULL,
  mean REAL, median REAL, p95 REAL, stdev REAL, min REAL, max REAL,
  UNIQUE (result, metric)
);

CREATE TABLE sample_rows (
  metric   INTEGER NOT NULL REFERENCES metric_rows (number),
  position INTEGER NOT NULL,
  value    REAL NOT NULL,
  warmup   INTEGER NOT NULL,
  PRIMARY KEY (metric, position)
) WITHOUT ROWID;

CREATE TABLE discarded_rows (
  result     INTEGER NOT NULL REFERENCES result_rows (number),
  position   INTEGER NOT NULL,
  status     TEXT NOT NULL,
  flags      TEXT NOT NULL,
  reason     TEXT NOT NULL,
  started_at TEXT,
  PRIMARY KEY (result, position)
) WITHOUT ROWID;

CREATE VIEW discarded AS
SELECT r.result_id, d.position, d.status, d.flags, d.reason, d.started_at
FROM discarded_rows d JOIN result_rows r ON r.number = d.result;

CREATE VIEW results AS
SELECT result_id, sweep_id, sweep_name, point_id, series_id, job_id, trial, pair_id, supersedes,
       status, error, flags, engine, model, device, precision,
       checkpoint_sha256, code_commit, code_dirty, machine_id, machine_name, hardware_class, hardware, params,
       output_sha256, record_sha256, source, started_at, finished_at
FROM result_rows;

CREATE VIEW metrics AS
SELECT r.result_id, m.metric, m.unit, m.n, m.mean, m.median, m.p95, m.stdev, m.min, m.max
FROM metric_rows m JOIN result_rows r ON r.number = m.result
WHERE m.n > 0;

CREATE VIEW samples AS
SELECT r.result_id, m.metric, s.position, s.value, s.warmup
FROM sample_rows s JOIN metric_rows m ON m.number = s.metric JOIN result_rows r ON r.number = m.result;
)";

// Imports, the hash chain, and the index from a file's hash to its checkpoint.
constexpr std::string_view kEvidenceSchema = R"(
ALTER TABLE result_rows ADD COLUMN reproduces TEXT;
ALTER TABLE result_rows ADD COLUMN adaptive INTEGER NOT NULL DEFAULT 0;
ALTER TABLE result_rows ADD COLUMN commit_number INTEGER;
ALTER TABLE result_rows ADD COLUMN source_format TEXT;
ALTER TABLE result_rows ADD COLUMN source_file TEXT;
ALTER TABLE result_rows ADD COLUMN source_sha256 TEXT;
ALTER TABLE result_rows ADD COLUMN measurement TEXT;
CREATE INDEX results_by_sweep_name ON result_rows (sweep_name);
CREATE INDEX results_by_model ON result_rows (model, checkpoint_sha256);
CREATE INDEX results_by_measurement ON result_rows (measurement) WHERE measurement IS NOT NULL;

-- A link is the hash of the one before it followed by its record's hash. The newest is the head.
CREATE TABLE chain_rows (
  result       INTEGER PRIMARY KEY,
  chain_sha256 TEXT NOT NULL
);
WITH RECURSIVE link (result, hash) AS (
  SELECT 0, printf('%064d', 0)
  UNION ALL
  SELECT r.number, sha256(link.hash || r.record_sha256) FROM link JOIN result_rows r
  ON r.number = (SELECT min(number) FROM result_rows WHERE number > link.result))
INSERT INTO chain_rows SELECT * FROM link WHERE result > 0;

CREATE TABLE checkpoint_files (
  file_sha256       TEXT NOT NULL,
  checkpoint_sha256 TEXT NOT NULL,
  PRIMARY KEY (file_sha256, checkpoint_sha256)
) WITHOUT ROWID;
INSERT OR IGNORE INTO checkpoint_files
SELECT json_extract(f.value, '$.sha256'), r.checkpoint_sha256
FROM result_rows r JOIN result_records ON result = r.number, json_each(CAST(record AS TEXT), '$.checkpoint.files') f
WHERE json_valid(CAST(record AS TEXT)) AND json_extract(f.value, '$.name') NOT LIKE '%.json';

-- Each file that added results, byte for byte.
CREATE TABLE source_rows (
  source_sha256 TEXT PRIMARY KEY,
  content       BLOB NOT NULL
);
CREATE TABLE import_rows (
  number        INTEGER PRIMARY KEY,
  source_sha256 TEXT NOT NULL REFERENCES source_rows (source_sha256),
  file          TEXT NOT NULL,
  format        TEXT NOT NULL,
  sweep_id      TEXT,  -- of its last result
  results       INTEGER NOT NULL,
  imported_at   TEXT NOT NULL
);

-- Another tool's summary may not say of how many values it is, and then has an n of -1.
DROP VIEW metrics;
CREATE VIEW metrics AS
SELECT r.result_id, m.metric, m.unit, nullif(m.n, -1) AS n, m.mean, m.median, m.p95, m.stdev, m.min, m.max
FROM metric_rows m JOIN result_rows r ON r.number = m.result
WHERE m.n != 0;

CREATE VIEW imports AS
SELECT source_sha256, file, format, sweep_id, results, imported_at, content
FROM import_rows JOIN source_rows USING (source_sha256);

CREATE VIEW lineage AS
SELECT r.result_id, r.number AS position, c.chain_sha256, r.reproduces, r.source_format, r.source_file, r.source_sha256
FROM result_rows r LEFT JOIN chain_rows c ON c.result = r.number;
)";

// What keeps a question's cost from growing with the database. storage/blocks.h says how the tables are
// filled.
constexpr std::string_view kScaleSchema = R"(
CREATE INDEX sweeps_unfinished ON sweeps (number) WHERE finished_at IS NULL;

CREATE TABLE sealed_blocks (
  block INTEGER PRIMARY KEY
);
-- `shelf` numbers a group of 32 blocks. It leads, so that new rows fall on a few pages however large the table is.
CREATE TABLE block_values (
  shelf INTEGER NOT NULL,
  field TEXT NOT NULL,
  value NOT NULL,
  block INTEGER NOT NULL,
  PRIMARY KEY (shelf, field, value, block)
) WITHOUT ROWID;
-- Each parameter and metric of the sealed blocks, with an example, as JSON, of each type that it has had.
CREATE TABLE block_fields (
  field   TEXT NOT NULL,
  example TEXT NOT NULL,
  PRIMARY KEY (field, example)
) WITHOUT ROWID;
)";

// What keeps results apart beyond their series, hosts that were cloned, and serving runs that dropped their
// load.
constexpr std::string_view kIdentitySchema = R"(
ALTER TABLE result_rows ADD COLUMN traits TEXT;
UPDATE result_rows SET traits = (SELECT traits_of(record) FROM result_records WHERE result = number);

UPDATE result_rows
SET status = 'failed', error = (SELECT too_many_failed(record) FROM result_records WHERE result = number)
WHERE number IN (SELECT result FROM metric_rows JOIN result_records USING (result)
                 WHERE metric = 'completed' AND too_many_failed(record) IS NOT NULL);
-- They are listed anew when the database is opened.
DELETE FROM sealed_blocks WHERE changes() > 0;

ALTER TABLE sweeps ADD COLUMN folder TEXT;
UPDATE sweeps SET folder = json_extract(submission, '$.folder');

CREATE TABLE machines (
  machine_id TEXT PRIMARY KEY,
  claimed_id TEXT NOT NULL,
  marks      TEXT NOT NULL
);
CREATE INDEX machines_by_claim ON machines (claimed_id);

CREATE VIEW setups AS
SELECT result_id, json_extract(traits, '$.folder') AS folder, json_extract(traits, '$.environment') AS environment
FROM result_rows;
)";

// Traits get a quantization and a model mapping, and `engine: server` its requests. The columns after
// `position` are the fields of RequestRow, in their order.
constexpr std::string_view kRequestsSchema = R"(
UPDATE result_rows SET traits = (SELECT traits_of(record) FROM result_records WHERE result = number);

CREATE TABLE request_rows (
  result   INTEGER NOT NULL REFERENCES result_rows (number),
  position INTEGER NOT NULL,
  due REAL NOT NULL, lag REAL NOT NULL, ttft REAL, tpot REAL, e2el REAL, max_itl REAL,
  chunks INTEGER NOT NULL, prompt_tokens INTEGER, output_tokens INTEGER, cached_tokens INTEGER, max_tokens INTEGER NOT NULL,
  conversation INTEGER NOT NULL, turn INTEGER NOT NULL, warmup INTEGER NOT NULL,
  http_status INTEGER, error TEXT, meets_slo INTEGER, reply TEXT,
  PRIMARY KEY (result, position)
) WITHOUT ROWID;
CREATE VIEW requests AS
SELECT r.result_id, q.position, q.due, q.lag, q.ttft, q.tpot, q.e2el, q.max_itl, q.chunks, q.prompt_tokens, q.output_tokens,
       q.cached_tokens, q.max_tokens, q.conversation, q.turn, q.warmup, q.http_status, q.error, q.meets_slo, q.reply
FROM request_rows q JOIN result_rows r ON r.number = q.result;
)";

// Traits get a quality score. The jobs that make references and scores have rows of their own, and no result.
constexpr std::string_view kQualitySchema = R"(
UPDATE result_rows SET traits = (SELECT traits_of(record) FROM result_records WHERE result = number);

ALTER TABLE jobs ADD COLUMN purpose TEXT NOT NULL DEFAULT 'measure';
ALTER TABLE jobs ADD COLUMN combination INTEGER;

CREATE TABLE scoring_rows (
  number        INTEGER PRIMARY KEY,
  job_id        TEXT NOT NULL UNIQUE REFERENCES jobs (job_id),
  sweep_id      TEXT NOT NULL,
  subject       TEXT NOT NULL,  -- a hash of what was to be scored, or to be the reference
  is_final      INTEGER NOT NULL,
  score         TEXT NOT NULL,
  log           TEXT NOT NULL,
  distributions TEXT
);
CREATE INDEX scorings_by_sweep ON scoring_rows (sweep_id);
CREATE INDEX references_by_subject ON scoring_rows (subject) WHERE distributions IS NOT NULL;

CREATE VIEW scorings AS
SELECT s.job_id, s.sweep_id, j.purpose, j.queue AS hardware_class, j.point_id, s.score, s.log, s.distributions
FROM scoring_rows s JOIN jobs j USING (job_id);
)";

// Tags and notes; and retractions and purges, which take positions in the chain as results do.
constexpr std::string_view kTidyingSchema = R"(
CREATE TABLE label_rows (
  result INTEGER NOT NULL REFERENCES result_rows (number),
  kind   TEXT NOT NULL,
  text   TEXT NOT NULL,
  PRIMARY KEY (result, kind, text)
) WITHOUT ROWID;
CREATE TABLE withdrawal_rows (
  number INTEGER PRIMARY KEY,
  record TEXT NOT NULL
);
-- All that is left of a result that was purged.
CREATE TABLE purged_rows (
  number        INTEGER PRIMARY KEY,
  result_id     TEXT NOT NULL UNIQUE,
  record_sha256 TEXT NOT NULL,
  measurement   TEXT
);
CREATE INDEX purged_by_measurement ON purged_rows (measurement) WHERE measurement IS NOT NULL;
-- When a sweep came that has no row in `sweeps` or `import_rows`, or has lost it to a purge.
CREATE TABLE arrival_rows (
  sweep_id TEXT NOT NULL,
  at       TEXT NOT NULL
);
ALTER TABLE result_rows ADD COLUMN retracted_by INTEGER;

DROP VIEW results;
CREATE VIEW results AS
SELECT result_id, sweep_id, sweep_name, point_id, series_id, job_id, trial, pair_id, supersedes,
       status, error, flags, engine, model, device, precision,
       checkpoint_sha256, code_commit, code_dirty, machine_id, machine_name, hardware_class, hardware, params,
       output_sha256, record_sha256, source, started_at, finished_at
FROM result_rows WHERE retracted_by IS NULL;
DROP VIEW metrics;
CREATE VIEW metrics AS
SELECT r.result_id, m.metric, m.unit, nullif(m.n, -1) AS n, m.mean, m.median, m.p95, m.stdev, m.min, m.max
FROM metric_rows m JOIN result_rows r ON r.number = m.result
WHERE m.n != 0 AND r.retracted_by IS NULL;
DROP VIEW samples;
CREATE VIEW samples AS
SELECT r.result_id, m.metric, s.position, s.value, s.warmup
FROM sample_rows s JOIN metric_rows m ON m.number = s.metric JOIN result_rows r ON r.number = m.result
WHERE r.retracted_by IS NULL;
DROP VIEW requests;
CREATE VIEW requests AS
SELECT r.result_id, q.position, q.due, q.lag, q.ttft, q.tpot, q.e2el, q.max_itl, q.chunks, q.prompt_tokens, q.output_tokens,
       q.cached_tokens, q.max_tokens, q.conversation, q.turn, q.warmup, q.http_status, q.error, q.meets_slo, q.reply
FROM request_rows q JOIN result_rows r ON r.number = q.result
WHERE r.retracted_by IS NULL;

CREATE VIEW labels AS
SELECT r.result_id, l.kind, l.text FROM label_rows l JOIN result_rows r ON r.number = l.result;
CREATE VIEW withdrawals AS
SELECT w.number AS position, c.chain_sha256, json_extract(record, '$.kind') AS kind, json_extract(record, '$.at') AS at,
       json_extract(record, '$.why') AS why, json_extract(record, '$.results') AS results, record
FROM withdrawal_rows w LEFT JOIN chain_rows c ON c.result = w.number;
CREATE VIEW withdrawn AS
SELECT result_id, number AS position, record_sha256, 'retracted' AS state FROM result_rows WHERE retracted_by IS NOT NULL
UNION ALL SELECT result_id, number, record_sha256, 'purged' FROM purged_rows;
)";

// Samples are stored 32 to a row, and new records without them: see storage/sample_rows.h and
// storage/packed_records.h. The records that are there stay as they are.
constexpr std::string_view kCompactSchema = R"(
-- Otherwise a rename fails on any view of the user's that needs what only their own SQLite has.
PRAGMA legacy_alter_table = ON;
ALTER TABLE sample_rows RENAME TO old_sample_rows;
ALTER TABLE metric_rows RENAME TO old_metric_rows;
PRAGMA legacy_alter_table = OFF;
UPDATE result_rows SET traits = coalesce(traits_column(traits), traits);

CREATE TABLE metric_rows (
  result INTEGER NOT NULL,
  metric TEXT NOT NULL,
  unit   TEXT NOT NULL,
  n      INTEGER NOT NULL,
  mean REAL, median REAL, p95 REAL, stdev REAL, min REAL, max REAL,
  first_sample INTEGER NOT NULL,
  samples      INTEGER NOT NULL,
  PRIMARY KEY (result, metric)
) WITHOUT ROWID;

CREATE TABLE sample_rows (
  result  INTEGER NOT NULL,
  part    INTEGER NOT NULL,
  warmups INTEGER NOT NULL,
  v0 REAL, v1 REAL, v2 REAL, v3 REAL, v4 REAL, v5 REAL, v6 REAL, v7 REAL,
  v8 REAL, v9 REAL, v10 REAL, v11 REAL, v12 REAL, v13 REAL, v14 REAL, v15 REAL,
  v16 REAL, v17 REAL, v18 REAL, v19 REAL, v20 REAL, v21 REAL, v22 REAL, v23 REAL,
  v24 REAL, v25 REAL, v26 REAL, v27 REAL, v28 REAL, v29 REAL, v30 REAL, v31 REAL,
  PRIMARY KEY (result, part)
) WITHOUT ROWID;

-- One result at a time, since sorting all the samples at once would fill the temporary folder.
CREATE VIEW converted AS SELECT 0 AS result;
CREATE TRIGGER converting INSTEAD OF INSERT ON converted BEGIN
INSERT INTO metric_rows
SELECT result, metric, unit, n, mean, median, p95, stdev, min, max,
       sum(samples) OVER (PARTITION BY result ORDER BY metric) - samples, samples
FROM (SELECT *, (SELECT coalesce(max(position) + 1, 0) FROM old_sample_rows s WHERE s.metric = m.number) AS samples
      FROM old_metric_rows m WHERE m.result = NEW.result);
INSERT INTO sample_rows
SELECT result, part, sum((warmup != 0) << lane),
  max(value) FILTER (WHERE lane = 0), max(value) FILTER (WHERE lane = 1), max(value) FILTER (WHERE lane = 2),
  max(value) FILTER (WHERE lane = 3), max(value) FILTER (WHERE lane = 4), max(value) FILTER (WHERE lane = 5),
  max(value) FILTER (WHERE lane = 6), max(value) FILTER (WHERE lane = 7), max(value) FILTER (WHERE lane = 8),
  max(value) FILTER (WHERE lane = 9), max(value) FILTER (WHERE lane = 10), max(value) FILTER (WHERE lane = 11),
  max(value) FILTER (WHERE lane = 12), max(value) FILTER (WHERE lane = 13), max(value) FILTER (WHERE lane = 14),
  max(value) FILTER (WHERE lane = 15), max(value) FILTER (WHERE lane = 16), max(value) FILTER (WHERE lane = 17),
  max(value) FILTER (WHERE lane = 18), max(value) FILTER (WHERE lane = 19), max(value) FILTER (WHERE lane = 20),
  max(value) FILTER (WHERE lane = 21), max(value) FILTER (WHERE lane = 22), max(value) FILTER (WHERE lane = 23),
  max(value) FILTER (WHERE lane = 24), max(value) FILTER (WHERE lane = 25), max(value) FILTER (WHERE lane = 26),
  max(value) FILTER (WHERE lane = 27), max(value) FILTER (WHERE lane = 28), max(value) FILTER (WHERE lane = 29),
  max(value) FILTER (WHERE lane = 30), max(value) FILTER (WHERE lane = 31)
FROM (SELECT m.result, (first_sample + position) / 32 AS part, (first_sample + position) % 32 AS lane, value, warmup
      FROM metric_rows m CROSS JOIN old_metric_rows o USING (result, metric)
      CROSS JOIN old_sample_rows s ON s.metric = o.number WHERE m.result = NEW.result)
GROUP BY result, part;
END;
INSERT INTO converted SELECT DISTINCT result FROM old_metric_rows;
DROP VIEW converted;

DROP VIEW samples;
DROP VIEW metrics;
DROP TABLE old_sample_rows;
DROP TABLE old_metric_rows;

CREATE VIEW metrics AS
SELECT r.result_id, m.metric, m.unit, nullif(m.n, -1) AS n, m.mean, m.median, m.p95, m.stdev, m.min, m.max
FROM metric_rows m JOIN result_rows r ON r.number = m.result
WHERE m.n != 0 AND r.retracted_by IS NULL;

-- The casts give the columns the affinity that a table's have.
CREATE VIEW sample_values AS
SELECT m.result AS result, m.metric AS metric, CAST(32 * part + lane.column1 - first_sample AS INTEGER) AS position,
  CAST(CASE lane.column1
    WHEN 0 THEN v0 WHEN 1 THEN v1 WHEN 2 THEN v2 WHEN 3 THEN v3
    WHEN 4 THEN v4 WHEN 5 THEN v5 WHEN 6 THEN v6 WHEN 7 THEN v7
    WHEN 8 THEN v8 WHEN 9 THEN v9 WHEN 10 THEN v10 WHEN 11 THEN v11
    WHEN 12 THEN v12 WHEN 13 THEN v13 WHEN 14 THEN v14 WHEN 15 THEN v15
    WHEN 16 THEN v16 WHEN 17 THEN v17 WHEN 18 THEN v18 WHEN 19 THEN v19
    WHEN 20 THEN v20 WHEN 21 THEN v21 WHEN 22 THEN v22 WHEN 23 THEN v23
    WHEN 24 THEN v24 WHEN 25 THEN v25 WHEN 26 THEN v26 WHEN 27 THEN v27
    WHEN 28 THEN v28 WHEN 29 THEN v29 WHEN 30 THEN v30 WHEN 31 THEN v31
  END AS REAL) AS value,
  CAST((warmups >> lane.column1) & 1 AS INTEGER) AS warmup
FROM metric_rows m
CROSS JOIN sample_rows s ON s.result = m.result AND part BETWEEN first_sample / 32 AND (first_sample + samples - 1) / 32
CROSS JOIN (
  VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9), (10), (11), (12), (13), (14), (15),
          (16), (17), (18), (19), (20), (21), (22), (23), (24), (25), (26), (27), (28), (29), (30), (31)) lane
WHERE lane.column1 >= first_sample - 32 * part AND lane.column1 < first_sample + samples - 32 * part;

CREATE VIEW samples AS
SELECT r.result_id, s.metric, s.position, s.value, s.warmup
FROM result_rows r JOIN sample_values s ON s.result = r.number
WHERE r.retracted_by IS NULL;
)";

// A record that has been damaged must not keep the rest from opening; verify tells of it.
template <auto kOf>
std::optional<std::string> of_record(std::string_view record) {
  try {
    return kOf(from_record(record));
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<std::string> shortened_traits(std::string_view traits) {
  try {
    return traits_column(from_json_text<Traits>(traits));
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

std::span<const std::string_view> schema_steps() {
  static constexpr std::array kSteps = {kFirstSchema,    kEvidenceSchema, kScaleSchema,   kIdentitySchema,
                                        kRequestsSchema, kQualitySchema,  kTidyingSchema, kCompactSchema};
  return kSteps;
}

size_t schema_version(Sqlite& database, std::span<const std::string_view> steps) {
  // One statement, so that a writer's first commit cannot fall between the three.
  Query row = database.query(
      "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, "
      "pragma_user_version");
  row.next();
  if (row.integer(0) == 0 && row.integer(2) == 0) return 0;
  if (row.integer(0) != kApplicationId)
    throw input_error("{} is not a nightbench database", database.path().native());
  const auto version = static_cast<size_t>(row.integer(1));
  if (version > steps.size()) {
    throw input_error("{} has schema version {}, and this release reads up to {}; upgrade nightbench",
                      database.path().native(), version, steps.size());
  }
  return version;
}

void migrate(Sqlite& database, std::span<const std::string_view> steps) {
  const size_t version = schema_version(database, steps);
  if (version == steps.size()) return;
  database.define("traits_of",
                  of_record<[](const Result& result) { return to_json_text(traits_of(result)); }>);
  database.define("too_many_failed", of_record<[](const Result& result) { return too_many_failed(result); }>);
  database.define("traits_column", shortened_traits);
  Transaction transaction(database);
  for (const std::string_view step : steps.subspan(version)) database.execute(std::string(step));
  database.execute(
      fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}", kApplicationId, steps.size()));
  transaction.commit();
}

}  // namespace nightbench
