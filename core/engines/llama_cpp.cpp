#include "core/engine.h"

namespace nightbench {

EngineDescriptor llama_cpp_engine() {
  return {
      .name = "llama.cpp",
      .summary = "llama-bench, or llama-batched-bench",
      .model = ModelKind::gguf_file,
      .free_parameters = FreeParameters::passed_to_tool,
      .cannot_set = {"max_sequence_len", "dynamic", "dynamic_length_multiplier", "compile", "decode_steps",
                     "policy", "seed"},
      .unstated_precision = UnstatedPrecision::is_the_files,
      // llama-bench has other options that reach the network or name files.
      .harmless_parameters = split("batch_size ubatch_size n_batch n_ubatch cache_type_k cache_type_v type_k "
                                   "type_v n_gpu_layers n_cpu_moe no_kv_offload no_op_offload split_mode "
                                   "mmap use_mmap load_mode direct_io main_gpu tensor_split override_tensor "
                                   "no_host kv_unified swa_full "
                                   "poll b ub ctk ctv ngl ncmoe nkvo sm mg ts mmp nopo lm dio ot kvu",
                                   ' '),
      .main_metrics = {"decode.throughput", "prefill.throughput"},
      .speed_parameters =
          split("batch_size ubatch_size n_batch n_ubatch b ub mmap use_mmap mmp load_mode lm "
                "direct_io dio poll cpu_mask C cpu_strict numa prio delay threads_batch tb main_gpu mg "
                "kv_unified kvu",
                ' '),
      .quality_parameters = split("cache_type_k cache_type_v type_k type_v ctk ctv", ' ')};
}

}  // namespace nightbench
