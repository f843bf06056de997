#include <algorithm>

#include "views/audit_tables.h"
#include "web/pages.h"
#include "web/parts.h"

namespace nightbench {
namespace {

Html findings_table(const Audit& audit) {
  constexpr size_t kMostFindings = 100;
  constexpr size_t kMostEvidence = 4;
  if (audit.findings.empty()) return tag("p", "None.");
  Grid grid{{"severity", "finding", "evidence"}};
  for (const AuditFinding& finding :
       std::span(audit.findings).first(std::min(audit.findings.size(), kMostFindings))) {
    Html evidence;
    for (const ResultId& id :
         std::span(finding.results).first(std::min(finding.results.size(), kMostEvidence)))
      evidence += tag("div", result_link(id.text));
    if (finding.results.size() > kMostEvidence)
      evidence += tag("div", fmt::format("and {} more", finding.results.size() - kMostEvidence));
    grid.rows.push_back({badge(name_of(finding.severity)), finding.message, evidence});
  }
  return grid.html() + remark(audit.findings.size() > kMostFindings
                                  ? fmt::format("The gravest {} of {}.", kMostFindings, audit.findings.size())
                                  : "");
}

}  // namespace

Page checkpoints_page(const Visit& visit) {
  const std::vector<CheckpointEntry> entries = visit.checkpoints();
  const Paging paging = visit.paging(entries.size(), 50);
  Grid grid{{"hash", "model", "last used"}};
  for (const CheckpointEntry& entry : paging.of(entries))
    grid.rows.push_back(
        {checkpoint_link(entry.sha256), entry.model.value_or(""), time_of(entry.used_at.value_or(""))});
  return {"Checkpoints",
          tag("h1", "Checkpoints") +
              (entries.empty() ? tag("p.notice", "No result names its weights yet.")
                               : remark("Each hash leads to the audit of the results from those weights.") +
                                     grid.html() + pager(paging))};
}

Page checkpoint_page(const Visit& visit) {
  const Audit audit = visit.audit();
  const std::string name = abbreviated(audit.checkpoint);
  auto models = distinct(audit.results, &ResultRow::model);
  models.erase("");
  Table listing = audit_listing(audit);
  const Paging paging = visit.paging(listing.rows.size(), 100);
  listing.rows = paging.of(listing.rows);
  return {
      "Checkpoint " + name,
      tag("h1", "Checkpoint " + tag("code", name) + " " + badge(name_of(audit.verdict))) +
          facts({{"model", shorten(join({models.begin(), models.end()}, ", "), 400)},
                 {"results", link_to({"/explore", {{"filter", "checkpoint=" + audit.checkpoint}}},
                                     std::to_string(audit.results.size()))},
                 {"SHA-256", tag("code", audit.checkpoint)}}) +
          tag("p", fmt::format("The verdict is {}: {}.", name_of(audit.verdict), agreement_text(audit))) +
          section("Findings", findings_table(audit)) +
          section("Where it ran", Grid::of(listing).html() + pager(paging)) +
          section("Gather more evidence", command_block(fmt::format("nightbench audit {} --rerun", name)))};
}

}  // namespace nightbench
