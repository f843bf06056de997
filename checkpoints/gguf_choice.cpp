#include "checkpoints/gguf_choice.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "core/gguf_names.h"

namespace nightbench {
namespace {

// F16 is not in BF16, nor Q4_K in Q4_K_M.
bool has_quantization(const std::string& path, const std::string& quantization) {
  const std::string text = "/" + lowercase(path);
  for (size_t at = 0; (at = text.find(quantization, at + 1)) != std::string::npos;) {
    if (std::string_view("/-._").find(text[at - 1]) != std::string_view::npos &&
        std::string_view("/-.").find(text[at + quantization.size()]) != std::string_view::npos)
      return true;
  }
  return false;
}

}  // namespace

std::string choose_gguf(const std::vector<std::string>& files, const std::string& wanted, bool are_all) {
  const auto is_gguf = [](const std::string& path) { return lowercase(path).ends_with(".gguf"); };
  if (is_gguf(wanted) && std::ranges::count(files, wanted) > 0) return gguf_parts(wanted).front();

  std::set<std::string> models;
  for (const std::string& file : files) {
    // A vision projector and an importance matrix are GGUFs too.
    const std::string name = lowercase(Path(file).filename().native());
    if (is_gguf(file) && name.find("mmproj") == std::string::npos && !name.starts_with("imatrix"))
      models.insert(gguf_parts(file).front());
  }
  std::vector<std::string> fitting;
  std::ranges::copy_if(models, std::back_inserter(fitting), [&](const std::string& model) {
    return !is_gguf(wanted) && has_quantization(model, lowercase(wanted));
  });
  // UD-Q4_K_M is another mix than Q4_K_M, and is meant only if the repository has no plain one.
  const auto is_dynamic = [&](const std::string& model) {
    return has_quantization(model, "ud-" + lowercase(wanted));
  };
  if (!are_all || !std::ranges::all_of(fitting, is_dynamic)) std::erase_if(fitting, is_dynamic);

  if (fitting.size() == 1) return fitting.front();
  if (models.empty()) throw input_error("it has no GGUF file");
  if (fitting.empty())
    throw input_error("it has no {}; its GGUFs are {}", wanted,
                      shorten(join({models.begin(), models.end()}, ", "), 1500));
  throw input_error("{} fits several files, so name one as hf:ORG/NAME/FILE.gguf: {}", wanted,
                    shorten(join(fitting, ", "), 1500));
}

}  // namespace nightbench
