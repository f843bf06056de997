#include "storage/packed_records.h"

#include <zstd.h>

#include <bit>
#include <charconv>
#include <cmath>
#include <limits>
#include <memory>
#include <span>

#include "base/json.h"
#include "storage/sample_rows.h"

namespace nightbench {
namespace {

// A list of samples is replaced by their count, between two of these bytes, which JSON never has unescaped.
// The lists take the result's samples in order.
constexpr char kSamplesMark = '\x01';
constexpr char kFingerprintMark = '\x02';
constexpr std::string_view kFrameStart = "\x28\xB5\x2F\xFD";
// SQLite's own limit on a value. It bounds what a damaged record can make its reader allocate.
constexpr size_t kLargestUnpacked = 1'000'000'000;

// What most records have in common. Stored records refer to these bytes, so they may never change.
const std::string& record_dictionary() {
  static const std::string dictionary = [] {
    std::string text = R"("warmups":[0)";
    for (int position = 1; position < 400; ++position) text += fmt::format(",{}", position);
    return text +
           R"(]},"limit.bandwidth":{"unit":"B/s","limit.compute":{"unit":"ops/s","decode.bandwidth_share")"
           R"("prefill.compute_share""quality.logit_error""compile.latency""decode.energy""gpu.core_clock")"
           R"("decode.max_vram""prefill.max_vram""engine":"command","command":["NVIDIA "Intel(R) Xeon(R) )"
           R"({"adaptive":false,"agent_version":"0.1.0","attempt":1,"better":{},"checkpoint":{"config_sha256":")"
           R"(","files":[{"name":"model.safetensors","sha256":"","size":},{"name":"config.json","sha256":")"
           R"(}],"hub_file":null,"repository":null,"revision":null,"sha256":"","tensors_sha256":""},"code":{)"
           R"("commit":"","commit_number":null,"compiler":"GNU ","compiler_flags":"-O3 -DNDEBUG -std=c++20",)"
           R"("dirty":false,"files_sha256":null,"instruction_set":"AVX2","libraries":{"highway":"1.",)"
           R"("nightbench":"0."}},"confirms":false,"device_id":null,"discarded":[],"disturbance":null,)"
           R"("error":null,"finished_at":"20Z","flags":[],"hardware":{"arch":"x86_64","cores":,"cpu":"AMD )"
           R"(","device":"cpu","driver":null,"host_memory":,"kernel":"","memory":,"name":"","os":"linux",)"
           R"("os_version":"Debian GNU/Linux Ubuntu ","power_limit":null,"runtime":null},"hardware_class":")"
           R"(","job_id":"","machine_id":"","machine_name":"","metrics":{"bytes_per_token":{"unit":"B",)"
           R"("values":,"warmups":[]},"cache_bytes":{"unit":"B","values":,"warmups":[]},"decode.latency":{)"
           R"("unit":"s","values":,"warmups":[0,1]},"decode.max_allocated":{"unit":"B","values":,"warmups":[]},)"
           R"("decode.max_ram":{"unit":"B","values":,"warmups":[]},"decode.throughput":{"unit":"tokens/s",)"
           R"("values":]},"generate.latency":{"unit":"s","values":]},"generate.throughput":{"unit":"tokens/s",)"
           R"("values":]},"load.latency":{"unit":"s","values":,"warmups":[]},"ops_per_token":{"unit":"ops",)"
           R"("values":,"warmups":[]},"peak_memory_bytes":{"unit":"B","values":,"warmups":[]},)"
           R"("per_token.latency":{"unit":"s","values":]},"prefill.latency":{"unit":"s","values":]},)"
           R"("prefill.max_allocated":{"unit":"B","values":,"warmups":[]},"prefill.max_ram":{"unit":"B",)"
           R"("values":,"warmups":[]},"prefill.throughput":{"unit":"tokens/s","values":]},"wall.latency":{)"
           R"("unit":"s","values":,"warmups":[]}},"model":{"architecture":"llama","hidden_size":null,)"
           R"("layers":null,"parameters":null},"models_by_engine":{},"origin":null,"output":{"fingerprint":[)"
           R"(],"fingerprint_version":1,"sha256":""},"pair_id":null,"params":{"attn_backend":"flash",)"
           R"("batch":1,"budget":0,"compile":false,"decode_steps":[],"device":"cpu","dynamic":true,)"
           R"("dynamic_length_multiplier":0,"engine":"native","max_sequence_len":160,"model":"",)"
           R"("new_tokens":32,"policy":"budget0","precision":"fp32","prompt_len":128,"repeats":3,"seed":0,)"
           R"("threads":,"warmup":"auto"},"point_id":"","quality":null,"record_version":1,"reproduces":null,)"
           R"("requests":[],"result_id":"","series_id":"","setup":{"build_edits":[],"files":{},"folder":null,)"
           R"("gpus":{},"implementation":{},"reported":[],"repository":null,"seeded_config":null,"server":{},)"
           R"("variables":{}},"source":"sweep","started_at":"20Z","status":"ok","summaries":{},)"
           R"("supersedes":null,"sweep_id":"","sweep_name":"","trial":1,"types":{"activations":"fp32",)"
           R"("kv_cache":"fp32","quantization":null,"weights":"fp32"}})";
  }();
  return dictionary;
}

template <class T>
using ZstdHandle = std::unique_ptr<T, size_t (*)(T*)>;

std::string compressed(std::string_view text) {
  constexpr int kLevel = 1;
  static const ZstdHandle<ZSTD_CDict> dictionary(
      ZSTD_createCDict(record_dictionary().data(), record_dictionary().size(), kLevel), ZSTD_freeCDict);
  thread_local const ZstdHandle<ZSTD_CCtx> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  if (!dictionary || !context) throw std::bad_alloc();
  std::string frame(ZSTD_compressBound(text.size()), '\0');
  const size_t size = ZSTD_compress_usingCDict(context.get(), frame.data(), frame.size(), text.data(),
                                               text.size(), dictionary.get());
  if (ZSTD_isError(size) != 0)
    throw environment_error("cannot compress a record: {}", ZSTD_getErrorName(size));
  frame.resize(size);
  return frame;
}

// Empty if the frame is damaged.
std::string decompressed(std::string_view frame) {
  thread_local const ZstdHandle<ZSTD_DCtx> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  const auto size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (size > kLargestUnpacked) return "";  // as are the values that mean an error
  std::string text(size, '\0');
  const size_t written =
      ZSTD_decompress_usingDict(context.get(), text.data(), text.size(), frame.data(), frame.size(),
                                record_dictionary().data(), record_dictionary().size());
  return written == text.size() ? text : std::string();
}

// A list is replaced only where the record has the very text that its values give back.
std::string with_samples_cut_out(std::string_view record, const Metrics& metrics) {
  std::string rest;
  for (const auto& entry : metrics) {
    const Samples& samples = entry.second;
    const std::string list = to_json_text(samples.values);
    const size_t at = record.find(list);
    if (at == std::string_view::npos) break;
    rest.append(record.substr(0, at));
    rest += fmt::format("{0}{1}{0}", kSamplesMark, samples.values.size());
    record.remove_prefix(at + list.size());
  }
  return rest.append(record);
}

// Empty if a count is damaged, or samples are missing.
std::string with_samples_put_back(std::string_view rest, std::span<const double> values) {
  std::string record;
  for (size_t at = rest.find(kSamplesMark); at != std::string_view::npos; at = rest.find(kSamplesMark)) {
    record.append(rest.substr(0, at));
    size_t count = 0;
    const auto [end, error] = std::from_chars(rest.data() + at + 1, rest.data() + rest.size(), count);
    rest.remove_prefix(static_cast<size_t>(end - rest.data()));
    if (error != std::errc() || !rest.starts_with(kSamplesMark) || count > values.size()) return "";
    rest.remove_prefix(1);
    const std::span<const double> list = values.first(count);
    record += to_json_text(std::vector<double>(list.begin(), list.end()));
    values = values.subspan(count);
  }
  return record.append(rest);
}

// Replaces the fingerprint by its mark, and returns it as little-endian floats. Returns nothing, and leaves
// the text alone, unless those give the same text back.
std::string cut_fingerprint_out(std::string& text, const std::vector<double>& fingerprint) {
  std::string bytes;
  for (const double value : fingerprint) {
    if (std::abs(value) > std::numeric_limits<float>::max() || static_cast<float>(value) != value) return "";
    const auto bits = std::bit_cast<uint32_t>(static_cast<float>(value));
    for (unsigned shift = 0; shift < 32; shift += 8) bytes += static_cast<char>(bits >> shift);
  }
  const std::string list = to_json_text(fingerprint);
  const size_t at = text.find(list);
  if (bytes.empty() || at == std::string::npos) return "";
  text.replace(at, list.size(), 1, kFingerprintMark);
  return bytes;
}

void put_fingerprint_back(std::string& text, std::string_view bytes) {
  std::vector<double> fingerprint;
  for (; bytes.size() >= sizeof(float); bytes.remove_prefix(sizeof(float))) {
    uint32_t bits = 0;
    for (size_t index = 0; index < sizeof bits; ++index)
      bits |= uint32_t{static_cast<uint8_t>(bytes[index])} << (8 * index);
    fingerprint.push_back(std::bit_cast<float>(bits));
  }
  if (const size_t at = text.find(kFingerprintMark); at != std::string::npos)
    text.replace(at, 1, to_json_text(fingerprint));
}

}  // namespace

std::string packed_record(std::string_view record, const Result& result) {
  // The JSON parser stops at a NUL, so an imported record may have any bytes after one.
  if (record.find(kSamplesMark) != std::string_view::npos ||
      record.find(kFingerprintMark) != std::string_view::npos)
    return std::string(record);
  std::string rest = with_samples_cut_out(record, result.metrics);
  const auto& fingerprint = result.output.fingerprint;
  const std::string floats = fingerprint ? cut_fingerprint_out(rest, *fingerprint) : "";
  return compressed(rest) + floats;
}

std::string stored_record(Sqlite& database, int64_t position) {
  Query row = database.query("SELECT record FROM result_records WHERE result = ?", position);
  std::string packed = row.next() ? row.text(0) : "";
  if (!packed.starts_with(kFrameStart)) return packed;
  const size_t frame_size = ZSTD_findFrameCompressedSize(packed.data(), packed.size());
  if (ZSTD_isError(frame_size) != 0) return "";
  std::string rest = decompressed({packed.data(), frame_size});
  put_fingerprint_back(rest, std::string_view(packed).substr(frame_size));
  return with_samples_put_back(rest, read_samples(database, position, 0, INT64_MAX).values);
}

}  // namespace nightbench
