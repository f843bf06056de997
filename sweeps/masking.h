#pragma once

#include <string>

#include "core/job.h"

namespace nightbench {

// Replaces each secret in the submission's text and sets with a mask, and adds what it was to its `secrets`.
// A text that has one is written anew, without its comments. Throws an input error for bad YAML.
void mask_secrets(Submission& submission);

// Whether it is a KEY=VALUE for --set that has one.
bool setting_has_secret(const std::string& assignment);

}  // namespace nightbench
