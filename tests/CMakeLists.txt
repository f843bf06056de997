include(GoogleTest)

# One unit of compilation, of the tests in some folders. Few units build quickly from cold, and many after a change.
# Optimising most tests would only slow the build.
set(test_objects "")
function(nightbench_tests name)
  nightbench_library(test_${name} OBJECT FOLDERS ${name} ${ARGN}
                     USES web engine_cpu engine_measure engine_load GTest::gmock GTest::gtest)
  if(NOT name STREQUAL "simulation")
    target_compile_options(test_${name} PRIVATE -O0)
  endif()
  set(test_objects ${test_objects} test_${name} PARENT_SCOPE)
endfunction()
nightbench_tests(base base/expressions base/statistics core core/serving)
nightbench_tests(coordinator coordinator/scheduling coordinator/goals)
nightbench_tests(agent agent/adapters agent/job agent/spool machine machine/processes)
nightbench_tests(engine engine/load engine/serving engine/quality)
foreach(folder support sweeps protocol storage checkpoints formats analysis web simulation end_to_end fleet)
  nightbench_tests(${folder})
endforeach()
# ops/benchmarks runs these searches too.
add_library(simulated_search STATIC search/problems.cpp search/simulated_search.cpp)
nightbench_configure(simulated_search)
target_link_libraries(simulated_search PUBLIC coordinator analysis)
target_sources(test_base PRIVATE fuzz/fuzzed_readers_test.cpp)
target_sources(test_end_to_end PRIVATE "${PROJECT_SOURCE_DIR}/cli/guide.cpp")
target_link_libraries(test_fleet PRIVATE httplib)
target_link_libraries(test_agent PRIVATE httplib)

nightbench_program(faulty-engine SOURCES engine/faulty_engine_main.cpp USES engine_cpu engine_measure)
set_target_properties(faulty-engine PROPERTIES OUTPUT_NAME nightbench-engine
                                               RUNTIME_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/faulty")

pkg_check_modules(LibeventHttp REQUIRED IMPORTED_TARGET libevent_extra)
nightbench_program(token-server SOURCES fakes/token_server.cpp USES base PkgConfig::LibeventHttp PkgConfig::Libevent)
function(nightbench_fake name file)
  add_library(fake_${name} MODULE fakes/${name}.cpp)
  nightbench_configure(fake_${name})
  # It stands for a C library, whose handles and structs its callers declare for themselves.
  target_compile_options(fake_${name} PRIVATE $<$<CXX_COMPILER_ID:Clang,AppleClang>:-fno-sanitize=function>)
  set_target_properties(fake_${name} PROPERTIES OUTPUT_NAME ${file} PREFIX "" SUFFIX ""
                                                LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/fakes")
endfunction()
nightbench_fake(nvml libnvidia-ml.so.1)
nightbench_fake(apple_chip apple-chip.so)
nightbench_fake(slow_sync slow-sync.so)
# It is loaded into shells too, which have no sanitizer.
target_compile_options(fake_slow_sync PRIVATE -fno-sanitize=all)
target_link_options(fake_slow_sync PRIVATE -fno-sanitize=all)

add_subdirectory(engine/conformance)
add_subdirectory(fuzz)

nightbench_program(nightbench-tests SOURCES main.cpp USES ${test_objects} fuzz_readers simulated_search)
add_dependencies(nightbench-tests nightbench faulty-engine token-server fake_nvml fake_apple_chip fake_slow_sync)
# The simulation alone, for long runs. Beside the other tests it gets their unoptimised copies of every template.
nightbench_program(nightbench-simulation SOURCES main.cpp support/fixtures.cpp USES test_simulation)
set_target_properties(nightbench-simulation PROPERTIES EXCLUDE_FROM_ALL ON)
gtest_discover_tests(nightbench-tests WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" DISCOVERY_MODE PRE_TEST)
