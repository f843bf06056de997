# Puts an inference server under load. This one needs:  pip install 'transformers[serving]' torch
#   nightbench run FILE    starts the server and measures it
#   nightbench serve       shows throughput against latency
name: serving

params:
  engine: server
  # Or vllm, sglang or mlx-lm. llama.cpp and ollama take a GGUF file as the model.
  # For a server that is running already, replace these two lines by, say:  url: http://localhost:8000
  server: transformers
  model: hf:HuggingFaceTB/SmolLM2-135M-Instruct
  prompt_len: 64
  new_tokens: 8
  # Few, so that a CPU is done in minutes. A 99th percentile needs 100, which is the default.
  requests: 12
  slo: ttft <= 1s and tpot <= 100ms

matrix:
  # Requests a second. `max` finds the highest rate that meets the slo.
  request_rate: [0.5, 1, 4]
  # Any option of the server can be an axis too: server.NAME is its --NAME.
  # server.continuous-batching: [false, true]

# Each trial is a fresh server. Six give a 95% interval.
trials: 1
