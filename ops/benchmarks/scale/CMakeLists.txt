nightbench_program(nightbench-scale SOURCES main.cpp round_trips.cpp simulated_agents.cpp stored_history.cpp
                   heartbeats.cpp USES agent storage)
