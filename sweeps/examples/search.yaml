# The llama-server flags with the most throughput, while the first token still comes within 2 s.
# The grid has 1,280 points, of which the search runs a few dozen.
params:
  engine: server
  server: llama.cpp
  model: hf:HuggingFaceTB/SmolLM2-360M-Instruct-GGUF:Q8_0
  prompt_len: 64
  new_tokens: 16
  requests: 16
  warmup: 1
  server.ctx-size: 4096
zip:
  - server.parallel: [1, 2, 3, 4, 6, 8, 12, 16]
    concurrency: [1, 2, 3, 4, 6, 8, 12, 16]
matrix:
  server.batch-size: [64, 128, 256, 512, 1024]
  server.ubatch-size: [32, 64, 128, 512]
  server.flash-attn: ["on", "off"]
  server.kv-unified: [false, true]
  threads: [1, 2]
where: server.ubatch-size <= server.batch-size
goal:
  maximize: output_throughput
  such_that: ttft.p99 <= 2s
search:
  budget: 60
