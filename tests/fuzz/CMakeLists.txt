add_library(fuzz_readers STATIC readers.cpp)
nightbench_configure(fuzz_readers)
target_link_libraries(fuzz_readers PUBLIC protocol sweeps engine_measure engine_serving formats)

# With libFuzzer's own main, under the fuzz preset. Elsewhere it is only compiled.
add_library(fuzz_entry OBJECT entry.cpp)
nightbench_configure(fuzz_entry)
target_link_libraries(fuzz_entry PUBLIC fuzz_readers)
if(NIGHTBENCH_SANITIZE MATCHES "fuzzer")
  add_executable(nightbench-fuzz)
  target_link_libraries(nightbench-fuzz PRIVATE fuzz_entry)
  target_link_options(nightbench-fuzz PRIVATE -fsanitize=fuzzer)
endif()
