#pragma once

#include <string>

#include "base/files.h"
#include "core/quality.h"

namespace nightbench {

// Has the `tokenizers` library of that Python read the start of the text, and cuts its tokens into windows as
// llama-perplexity does. Throws an input error for a text that is too short, or if the library is missing.
TextWindows read_text_windows(const Path& text, const Path& tokenizer, const std::string& python);

}  // namespace nightbench
