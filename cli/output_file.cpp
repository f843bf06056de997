#include "cli/output_file.h"

#include <fcntl.h>

#include "base/digest.h"
#include "base/folders.h"
#include "checkpoints/hashing.h"
#include "cli/terminal.h"

namespace nightbench {
namespace {

// How nightbench's own formats begin, and what else stands near their start.
struct OutputSignature {
  std::string_view kind, start, mark;
};
constexpr std::array<OutputSignature, 4> kOutputSignatures = {{
    {"report", "<!doctype html>\n<html lang=\"en\"><head>", "nightbench</title>"},
    {"bundle", R"({"filter":)", R"("format":"nightbench-bundle")"},
    {"jsonl", R"({"format":"nightbench",)", ""},
    {"csv", "result_id,sweep_id,sweep_name,point_id,", ""},
}};

const OutputSignature* signature_of(const std::string& kind) {
  return find_by(kOutputSignatures, kind, &OutputSignature::kind);
}

bool has_contents(const std::string& name) {
  std::error_code missing;
  return name != "-" && name != "/dev/stdout" && std::filesystem::is_regular_file(name, missing) &&
         !std::filesystem::is_empty(name, missing);
}

}  // namespace

OutputFile::OutputFile(const std::string& command, const Arguments& arguments)
    : name_(arguments.output("-o")), kind_(arguments.text("--as").value_or(command)) {
  if (has_contents(name_) && !arguments.has("--force") && !holds_same_kind())
    throw input_error("{} exists, and is no earlier {} of nightbench's; --force replaces it", name_,
                      arguments.has("--as") ? kind_ + " export" : kind_);
}

// A file in another tool's layout may be that tool's own, so only the very bytes that were written count.
Path OutputFile::receipt() const {
  Digest digest;
  digest.add(kind_);
  digest_file(name_, digest);
  return cache_folder() / "outputs" / digest.finish();
}

bool OutputFile::holds_same_kind() const {
  const OutputSignature* signature = signature_of(kind_);
  if (signature == nullptr) return std::filesystem::exists(receipt());
  const std::string start = read_at(name_, 0, size_t{64} << 10);
  return start.starts_with(signature->start) && start.find(signature->mark) != std::string::npos;
}

void OutputFile::write(std::string_view piece) {
  if (name_ != "-" && !file_) file_ = open_file(name_, O_WRONLY | O_CREAT | O_TRUNC);
  file_ ? write_all(file_, piece, name_) : print(piece);
}

void OutputFile::finish() {
  if (!file_ || signature_of(kind_) != nullptr || kind_ == "backup" || !has_contents(name_)) return;
  make_folders(cache_folder() / "outputs");
  write_file(receipt(), "");
}

}  // namespace nightbench
