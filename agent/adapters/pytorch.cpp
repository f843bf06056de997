#include "agent/adapters/python_adapter.h"

namespace nightbench {

std::unique_ptr<Adapter> pytorch_adapter() { return python_adapter("nightbench_pytorch.py"); }

}  // namespace nightbench
