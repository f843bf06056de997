#pragma once

// Every engine, with the default first. For each ID, core/engines/ID.cpp defines its descriptor, ID_engine(),
// and agent/adapters/ID.cpp its adapter, ID_adapter().
#define NIGHTBENCH_ENGINES(EACH) \
  EACH(native) EACH(pytorch) EACH(llama_cpp) EACH(mlx_lm) EACH(server) EACH(command)
