# The fastest precision and thread count for a model, at a cost in quality that hardly shows.
params:
  model: hf:HuggingFaceTB/SmolLM2-135M-Instruct
  prompt_len: 32
  new_tokens: 16
  warmup: 1
matrix:
  precision: [fp32, bf16, int8, int4]
  threads: [1, 2]
goal:
  maximize: decode.throughput
  such_that: quality.kl <= 0.02
