#pragma once

#include "engine/measure/check.h"
#include "engine/model/presets.h"
#include "engine/model/random_weights.h"
#include "tests/support/expect.h"
#include "tests/support/random_model.h"

namespace nightbench {

// The program's back end, and a small model with a refinement block.
class OnBackend : public testing::Test {
 protected:
  explicit OnBackend(Architecture architecture = Architecture::qwen3) {
    use_model(check_config(architecture, true));
  }

  void use_model(const std::string& config) const { write_model(folder.path(), config); }

  Workload workload(Params params) const {
    params.insert({{"prompt_len", 13}, {"new_tokens", 6}, {"threads", 2}});
    return {folder.path(), with_defaults(params)};
  }

  Agreement agreement(const Params& params) const {
    return check_against_reference(*backend, workload(params));
  }

  void expect_agreement(const Params& params) const {
    const Agreement found = agreement(params);
    EXPECT_LE(found.error, found.tolerance) << describe(params);
    EXPECT_TRUE(found.greedy) << describe(params);
    EXPECT_GT(found.error, 0) << "nothing was compared";
  }

  // All, but for bf16 on the one kind of GPU that lacks it.
  std::vector<std::string> precisions() const {
    std::vector<std::string> names = all_names<Precision>();
    if (describe_engine(*backend).instruction_set == "sm_75") std::erase(names, "bf16");
    return names;
  }

  ScratchFolder folder;
  std::unique_ptr<Backend> backend = make_backend();
};

class OnEachArchitecture : public OnBackend, public testing::WithParamInterface<std::string> {
 protected:
  OnEachArchitecture() : OnBackend(parse_name<Architecture>(GetParam())) {}
};

}  // namespace nightbench
