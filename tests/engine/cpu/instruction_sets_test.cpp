#include <hwy/targets.h>

#include "engine/cpu/kernels.h"
#include "tests/engine/conformance/on_backend.h"

namespace nightbench {

class InstructionSets : public OnEachArchitecture {
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

INSTANTIATE_TEST_SUITE_P(Of, InstructionSets, testing::ValuesIn(all_names<Architecture>()),
                         [](const auto& test) { return test.param; });

TEST_P(InstructionSets, OfThisCpuAgreeInEveryPrecision) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    backend = make_backend();
    ASSERT_EQ(describe_engine(*backend).instruction_set,
              hwy::TargetName(target) + cpu_kernels().extensions.suffix());
    for (const std::string& precision : precisions()) expect_agreement({{"precision", precision}});
  }
}

}  // namespace nightbench
