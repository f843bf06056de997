#include "tests/fuzz/readers.h"

#include <cstring>
#include <numeric>
#include <stdexcept>

#include "base/json.h"
#include "base/ranges.h"
#include "engine/model/gguf.h"
#include "engine/model/safetensors.h"
#include "engine/reference/reference.h"
#include "engine/serving/reply_reader.h"
#include "engine/serving/workload_file.h"
#include "formats/imports.h"
#include "formats/jsonl.h"
#include "protocol/messages.h"
#include "sweeps/plan.h"
#include "tests/support/gguf_bytes.h"

namespace nightbench {
namespace {

void read_message(std::string_view bytes) {
  const Message message = decode_message(bytes);
  const std::string frame = encode_message(message);
  if (encode_message(decode_message(frame)) != frame)
    throw std::logic_error("a message does not read back as it was written");
  if (const auto* report = std::get_if<message::Report>(&message)) {
    Result result = from_record(report->record);
    identify(result, result.job);
  }
}

std::vector<std::string> message_seeds() {
  const CheckpointFile file{"model.safetensors", 5, std::string(64, 'a')};
  const Job job{{{"00000000000000aa"}, {"s"}, "name", {"p"}, {"c"}, 2, 3, {}},
                with_defaults({{"model", "m"}}),
                1.5,
                "/here",
                PinnedModel{"/m", Checkpoint{.files = {file}}}};
  Result result = result_for(job, Status::ok, std::nullopt);
  result.metrics["m"] = {"s", {1, 2.5}, {0}};
  std::vector<std::string> seeds;
  for (const Message& message : std::vector<Message>{
           message::Hello{{.name = "a", .slots = {{}}}, {{{{"j"}, 1, 1}}}}, message::Assign{1, job},
           message::Report{{"j"}, to_record(result), "log"},
           message::Submit{{.id = {"s"}, .text = "trials: 1", .models = {{"m", *job.model}}}, 5},
           message::Store{{file}, 0, "bytes"}, message::Retry{"last", {Status::failed}, {Flag::busy}},
           message::Progress{{{}}}, message::Ask{"1", "sql", {{"QUERY", {"SELECT 1"}}}},
           message::Refusal{Fault::input, "no"}}) {
    seeds.push_back(encode_message(message));
  }
  return seeds;
}

void read_sweep_file(std::string_view bytes) {
  SweepDefinition sweep = parse_sweep(bytes, "s.yaml");
  // A large plan is slow by right.
  const auto combinations = std::accumulate(sweep.axes.begin(), sweep.axes.end(), size_t{1},
                                            [](size_t size, const Axis& axis) { return size * axis.size; });
  if (combinations > 40) return;
  const Plan plan(std::move(sweep));
  if (plan.find(point_id(canonical_params(plan.params(0)))) != size_t{0})
    throw std::logic_error("a point's id is not that of its parameters");
  plan.suits(0, {});
}

void read_expression(std::string_view bytes) {
  Fields fields = parameter_fields();
  add_hardware_fields(fields);
  fields["free"] = {};
  const Params row = with_defaults(
      {{"model", "m"}, {"free", 2.5}, {"hardware.memory", 1e9}, {"decode_steps", Value::List{1, 2}}});
  Expression::parse(bytes, fields).test([&](const std::string& name) {
    return row.contains(name) ? Reading{row.at(name)} : Reading{std::nullopt, name == "hardware.cores"};
  });
}

void read_safetensors(std::string_view bytes) {
  for (const auto& [name, tensor] : parse_safetensors(bytes)) {
    const bool inside = tensor.bytes.data() >= bytes.data() &&
                        tensor.bytes.data() + tensor.bytes.size() <= bytes.data() + bytes.size();
    const double count =
        std::accumulate(tensor.shape.begin(), tensor.shape.end(), 1.0, [](double product, size_t size) {
          return size == 0 || product == 0 ? 0 : product * static_cast<double>(size);
        });
    const auto type = find_name<WeightType>(tensor.dtype);
    if (!inside || (type && count * bytes_a_weight(*type) != static_cast<double>(tensor.bytes.size())))
      throw std::logic_error("a tensor was accepted that its file does not hold");
  }
}

// A model that is accepted is also read to its last weight.
void read_gguf(std::string_view bytes) {
  const GgufFile gguf = parse_gguf(bytes);
  for (const auto& [name, tensor] : gguf.tensors) {
    if (!tensor.bytes.empty() && (tensor.bytes.data() < bytes.data() ||
                                  tensor.bytes.data() + tensor.bytes.size() > bytes.data() + bytes.size()))
      throw std::logic_error("a tensor was accepted that its file does not hold");
  }
  const Model model = describe_model(gguf_config(gguf));
  static const ScratchFolder folder;
  write_file(folder.path() / "m.gguf", bytes);
  reference_logits(model, WeightFiles(folder.path() / "m.gguf", model), {}, std::vector<Token>{0}, 0);
}

// Whatever is imported can be exported as a line, and imported again.
void read_pasted_file(std::string_view bytes) {
  for (const StoredResult& stored : read_import(bytes, "f", {}).results) {
    try {
      if (read_import(jsonl_line(stored), "g").results.at(0).record == stored.record) continue;
    } catch (const Error& error) {
      throw std::logic_error(error.what());
    }
    throw std::logic_error("an imported record does not read back as it was written");
  }
}

std::vector<std::string> pasted_seeds() {
  return {
      ("title\n| { | |\n| \"(dim=4, dynamic=True, attn_map=math)\": { | |\n"
       "| \"compile_8_steps\": [90, 2.5, 2], \"decode_4_steps\": [1] | |\n| } } |"),
      R"j(> {"(max_new_tokens=8)": {"compile_8_steps": {"time": [3, 1], "throughput": [8]}}})j",
      R"(1{2 "device": "mps",3 "analytic_ops_per_token": {"1_k1": 5},4 "records": [5 {6 "policy": "forced_single",7 "budget": 1, "forced_k": 1, "median_ms": 1.58 }9 ]10})",
      R"({"config": {"backend": {"model": "m", "device": "cuda"}, "environment": {"gpu": ["g"], "a_version": "1"}}, "report": {"per_token": {"memory": {"unit": "MB", "max_ram": 1}, "latency": {"unit": "s", "mean": 2, "values": [2]}, "throughput": {"unit": "tokens/s", "value": 1}, "energy": {"unit": "kWh", "total": 1}}}})",
      ("build_commit;n_prompt;n_gen;test_time;avg_ns;avg_ts\r\n"
       "\"0a1b2c3d\";8;0;2026-01-02T03:04:05Z;1.000.000.000;8,0\r\n"),
      "log\n| model | test | t/s |\n|---|---|---|\n| m | tg8 @ d4 | 2.0 ± 0.1 |\nbuild: 0a1b2c3d (7)\n",
      "1: [\n2: {\"n_gen\": 2, \"backends\": \"CUDA\", \"avg_ts\": 2, \"samples_ns\": [1000]}\n3: ]",
      R"({"date": "20260102-030405", "mean_ttft_ms": 1, "p99_itl_ms": NaN, "ttfts": [1], "itls": [[2]], "errors": [""]} {"avg_latency": 1})",
      R"({"context": {"date": "2026-01-02"}, "benchmarks": [{"name": "a", "real_time": 1, "time_unit": "us"}, {"name": "a_mean", "real_time": 1}]})",
      R"({"results": [{"command": "a", "times": [1], "exit_codes": [0], "parameters": {"n": "1"}, "measurements": [{"x": {"value": 1, "unit": "byte"}}]}]})",
      ("  Device 0: g, compute capability 9.0\nmodel | ot | test | t/s\n-|-|-|-\nm Q4_K - Small | a|b | pp8 "
       "| 2 +/- 1\n"
       "\n| a | b |\n|-|-|\n| 1 | 2 |\nm | c | pp8 | 3"),
      ("main: n_kv_max = 9, is_pp_shared = 0\n| PP | TG | B | T_PP s | S_PP t/s | S_TG t/s |\n| 4 | 2 | 2 | "
       "1.000 | 8.00 | 3.00 |\n"
       "PP;TG;N_KV;S_PP t/s;S_TG t/s\n4;2;0;8,5;3\n"),
      R"([{"pp": 4, "tg": 2, "pl": 1, "t_tg": 1, "speed_tg": 2}, {"pp": 4, "tg)",
      ("Timing with prompt_tokens=4, batch_size=1.\nTrial 1:  generation_tps=2.000, peak_memory=1.000\n"
       "Averages: generation_tps=2.000, peak_memory=1.000\n"),
      ("== Serving Benchmark Result ==\nTraffic request rate: 2.0\nSuccessful requests: 4\nBenchmark "
       "duration (s): 1.00\n"
       "Mean E2E Latency (ms): 2.00\nHit rate: 5%\n====\n"),
      R"({"completed": 2, "dataset_name": "random", "random_input_len": 8, "random_range_ratio": 0.5, "mean_e2e_latency_ms": 1, "server_info": {"model_path": "m"}})",
      R"({"config": {"spec": {"data": [{"kind": "synthetic_text", "prompt_tokens": 4}]}}, "benchmarks": [{"start_time": 9, "config": {"strategy": {"type_": "poisson", "rate": 1}, "backend": {"model": "m"}}, "metrics": {"requests_per_second": {"successful": {"mean": 1}}, "request_latency": {"successful": {"mean": 1, "percentiles": {"p99": 2}}}}}]})",
      R"({"aiperf_version": "1", "request_count": {"unit": "requests", "avg": 2}, "request_latency": {"unit": "ms", "avg": 1}, "input_config": {"models": {"items": [{"name": "m"}]}, "datasets": [{"type": "synthetic", "prompts": {"isl": {"mean": 4}}}], "phases": [{"type": "gamma", "rate": 1}]}})"};
}

void read_workload_file(std::string_view bytes) {
  for (const Conversation& conversation : parse_workload(bytes, "w.jsonl", {.sample = 2}).conversations) {
    if (conversation.turns.empty() ||
        conversation.turns[0].messages.empty() != conversation.traced.has_value())
      throw std::logic_error("a conversation has nothing to send");
  }
}

// Where the bytes are cut makes no difference.
void read_streamed_reply(std::string_view bytes) {
  std::array<RequestRow, 2> rows;
  for (const size_t piece : {size_t{0}, size_t{1}}) {
    ReplyReader reader(1000, true);
    const size_t step = piece == 0 ? bytes.size() : 3;
    for (size_t at = 0; at < bytes.size(); at += step) reader.read(bytes.substr(at, step), 1);
    reader.finish(1, rows.at(piece));
  }
  if (to_json_text(rows[0]) != to_json_text(rows[1]))
    throw std::logic_error("a reply reads differently in pieces");
  if (rows[0].error) throw input_error("{}", *rows[0].error);
}

std::string safetensors_seed() {
  const std::string header =
      R"({"__metadata__":{"format":"pt"},"a":{"dtype":"F32","shape":[2,1],"data_offsets":[0,8]},"b":{"dtype":"BF16","shape":[2],"data_offsets":[8,12]}})";
  const uint64_t size = header.size();
  std::string bytes(sizeof size, '\0');
  std::memcpy(bytes.data(), &size, sizeof size);
  return bytes + header + std::string(12, 'w');
}

}  // namespace

const std::vector<FuzzedReader>& fuzzed_readers() {
  static const std::vector<FuzzedReader> readers = {
      {"message", read_message, message_seeds()},
      {"sweep",
       read_sweep_file,
       {"name: a\nx-base: &b {model: 'random:tiny', prompt_len: 1e1}\nparams: {<<: *b, decode_steps: "
        "[2]}\nmatrix:\n  batch: {from: 1, to: 4, times: 2}\n"
        "zip:\n  - dynamic: [false, true]\n    seed: [0x1, 2]\nexclude: [{batch: [4]}]\nwhere: batch * 2 < 9 "
        "or hardware.memory >= 1GiB\n"
        "overrides: [{when: batch = 2, set: {precision: BF16}}]\ninclude: [{batch: 64}]\npair_on: "
        "seed\ntimeout: 1h30m\n",
        "params: {engine: command, command: [a, \"{x}\"], x: no}\nzip: [[{y: 1.5}, {z: ''}]]\nrun_on: {each: "
        "machine, tags: [t], wait: 1m, min_memory: 2GiB}\n"
        "trials: 2\npriority: -1\nreruns: 0\n"}},
      {"expression",
       read_expression,
       {"batch * (new_tokens + 1) / 2 <= 4096 and not precision in [fp16, int4]",
        "model ~ 'm' or hardware.memory >= 80GiB or free != -1e3", "device = (device)"}},
      {"pasted", read_pasted_file, pasted_seeds()},
      {"workload",
       read_workload_file,
       {R"([{"conversations": [{"from": "human", "value": "a"}, {"from": "gpt", "value": "b"}]}, {"conversations": []}])",
        R"({"prompt": "a", "max_tokens": 2} {"turns": ["a", "b"]} {"messages": [{"role": "user", "content": "c"}]})",
        R"({"timestamp": 5, "input_length": 600, "output_length": 2, "hash_ids": [0, 1]})"}},
      {"reply",
       read_streamed_reply,
       {": ping\r\n\r\ndata: {\"choices\": [{\"delta\": {\"content\": \"a\"}}]}\n\nevent: x\ndata: "
        "{\"choices\": [{\"text\": \"b\", "
        "\"finish_reason\": \"stop\"}],\ndata: \"usage\": {\"completion_tokens\": 2}}\n\ndata: [DONE]"}},
      {"safetensors", read_safetensors, {safetensors_seed()}},
      {"gguf", read_gguf,
       mapped(keys_of(TinyGguf::own_keys()), [](const std::string& name) { return TinyGguf(name).bytes(); })},
  };
  return readers;
}

}  // namespace nightbench
