#pragma once

#include <string>

#include "core/job.h"

namespace nightbench {

// Masks each secret in the submission's `text` and `sets`, and moves the real value to its `secrets`. YAML
// that held a secret is rewritten, and loses its comments. Throws an input error for bad YAML.
void mask_secrets(Submission& submission);

// Whether a KEY=VALUE of --set contains a secret.
bool setting_has_secret(const std::string& assignment);

}  // namespace nightbench
