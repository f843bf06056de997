#include "coordinator/sweep_secrets.h"

#include "base/json.h"

namespace nightbench {

void SweepSecrets::keep(const SweepId& sweep, const Secrets& secrets) const {
  if (secrets.empty()) return;
  make_private_folder(folder_);
  write_file_durably(folder_ / sweep.text, to_json_text(secrets), 0600);
}

void SweepSecrets::fill_in(Submission& submission) const {
  if (submission.secrets.empty()) return;
  if (const auto kept = try_read_file(folder_ / submission.id.text))
    submission.secrets = from_json_text<Secrets>(*kept);
}

void SweepSecrets::forget(const SweepId& sweep) const {
  std::error_code none;
  std::filesystem::remove(folder_ / sweep.text, none);
}

}  // namespace nightbench
