#pragma once

#include "storage/packed_records.h"
#include "storage/schema.h"

namespace nightbench {

// Makes `old` a database of version 1 with the same results, whose records and samples are stored plainly.
inline void copy_as_first_version(Sqlite& source, Sqlite& old) {
  const ScratchFolder folder;
  source.copy_to(folder.path() / "newer.db");
  migrate(old, schema_steps().first(1));
  old.run("ATTACH ? AS newer", (folder.path() / "newer.db").native());
  Transaction transaction(old);
  old.execute(R"(
INSERT INTO result_rows SELECT number, v.* FROM newer.results v JOIN newer.result_rows USING (result_id);
INSERT INTO metric_rows SELECT NULL, result, metric, unit, n, mean, median, p95, stdev, min, max FROM newer.metric_rows;
INSERT INTO discarded_rows SELECT * FROM newer.discarded_rows;
INSERT INTO sample_rows
SELECT number, position, value, warmup FROM newer.sample_values JOIN main.metric_rows USING (result, metric))");
  for (Query row = source.query("SELECT result, log FROM result_records"); row.next();) {
    old.run("INSERT INTO result_records VALUES (?, ?, ?)", row.integer(0),
            Blob{stored_record(source, row.integer(0))}, row.text(1));
  }
  transaction.commit();
  old.execute("DETACH newer");
}

}  // namespace nightbench
