#include "agent/adapters/python_adapter.h"

namespace nightbench {

std::unique_ptr<Adapter> mlx_lm_adapter() { return python_adapter("nightbench_mlx.py"); }

}  // namespace nightbench
