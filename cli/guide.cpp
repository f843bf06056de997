#include "cli/guide.h"

namespace nightbench {

const std::vector<GuideSection>& guide() {
  static const std::vector<GuideSection> sections = {
      {"Measure on this machine",
       {{"run",
         "nightbench run hf:HuggingFaceTB/SmolLM2-135M-Instruct batch=1,2,4 precision=bf16,int4\n"
         "nightbench run q8_0.gguf q4_k_m.gguf reference_model=hf:ORG/NAME --save quants.yaml\n"
         "nightbench run sweep.yaml trials=10"},
        {"plan", "nightbench plan random:llama-8b precision=bf16,int4 batch=1,16"},
        {"init",
         "nightbench init sweep.yaml\n"
         "nightbench init --serving serving.yaml"},
        {"doctor", "nightbench doctor"}}},
      {"Follow and steer a sweep",
       {{"status", "nightbench status last --watch"},
        {"logs", "nightbench logs last --failed"},
        {"pause", "nightbench pause last"},
        {"resume", "nightbench resume last"},
        {"cancel", "nightbench cancel last"},
        {"retry", "nightbench retry last --status oom"}}},
      {"Read results",
       {{"answer", "nightbench answer last"},
        {"query",
         "nightbench query 'sweep=last and batch >= 2' --metric per_token.latency\n"
         "nightbench query sweep=last --pivot precision"},
        {"show", "nightbench show last"},
        {"sql", "nightbench sql 'SELECT status, count(*) FROM results GROUP BY 1'"},
        {"serve", "nightbench serve --port 8080"},
        {"report", "nightbench report sweep=last -o night.html"}}},
      {"Find what changed",
       {{"compare",
         "nightbench compare precision=bf16 precision=int4\n"
         "nightbench compare commit=1a2b commit=3c4d --fail-if-slower 2%"},
        {"history", "nightbench history sweep=nightly --metric decode.throughput"},
        {"bisect", "nightbench bisect nightly.yaml --good v1.2"}}},
      {"Check and publish",
       {{"audit", "nightbench audit path/to/model"},
        {"reproduce", "nightbench reproduce last"},
        {"bundle", "nightbench bundle sweep=last -o table1.jsonl"},
        {"verify", "nightbench verify table1.jsonl"}}},
      {"Keep the database",
       {{"import",
         "nightbench import llama-bench.md --set machine=laptop\n"
         "nightbench import other.db"},
        {"export", "nightbench export sweep=last --as csv -o night.csv"},
        {"tag", "nightbench tag sweep=last baseline"},
        {"note", "nightbench note sweep=last 'after the driver upgrade'"},
        {"retract", "nightbench retract sweep=last --why 'a backup ran beside it'"},
        {"purge", "nightbench purge 'model ~ unreleased' --yes"},
        {"backup", "nightbench backup copy.db"},
        {"restore", "nightbench restore copy.db"}}},
      {"Run a fleet",
       {{"coordinator", "nightbench coordinator"},
        {"invite", "nightbench invite --uses 4"},
        {"agent", "nightbench agent --join TOKEN"},
        {"join", "sudo nightbench join TOKEN"},
        {"slurm", "nightbench slurm sweep.yaml --agents 4 --gpus 1"},
        {"submit", "nightbench submit sweep.yaml --wait"},
        {"agents", "nightbench agents"},
        {"login", "nightbench login TOKEN"},
        {"logout", "nightbench logout"},
        {"keys", "nightbench keys"},
        {"revoke", "nightbench revoke gpu-box-3"}}},
      {"Other",
       {{"engine list", "nightbench engine list"},
        {"engine check", "nightbench engine check --model random:tiny"},
        {"engine logits", "nightbench engine logits --model random:tiny --tokens 1,2,3"},
        {"completion", "source <(nightbench completion bash)"},
        {"man", "nightbench man | man -l -"}}}};
  return sections;
}

}  // namespace nightbench
