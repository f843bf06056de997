# The CPU engine and its tests for AArch64, to run under QEMU. The system has libraries only for itself, so this
# borrows their headers and links none: what would need one is never called, and the linker drops it.
cmake_minimum_required(VERSION 3.22)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_CXX_COMPILER_LAUNCHER ccache)
project(nightbench_neon LANGUAGES CXX)

get_filename_component(root ../../../.. ABSOLUTE)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(gtest /usr/src/googletest)
include_directories("${root}" ${gtest}/googletest/include ${gtest}/googlemock/include)
add_compile_definitions(FMT_HEADER_ONLY HWY_COMPILE_ONLY_STATIC)
add_compile_options("-fmacro-prefix-map=${root}/=" -ffunction-sections -fdata-sections -Wno-psabi -Wno-subobject-linkage
                    "SHELL:-idirafter /usr/include" "SHELL:-idirafter /usr/include/x86_64-linux-gnu")

function(part name optimisation)
  list(TRANSFORM ARGN PREPEND "${root}/")
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  list(FILTER sources EXCLUDE REGEX "whole_trial_test|checkpoints_test|quick_json")
  add_library(${name} OBJECT ${sources})
  target_compile_options(${name} PRIVATE ${optimisation})
  target_link_libraries(neon-tests PRIVATE ${name})
endfunction()

add_executable(neon-tests stand_ins.cpp ${gtest}/googletest/src/gtest-all.cc ${gtest}/googlemock/src/gmock-all.cc)
target_include_directories(neon-tests PRIVATE ${gtest}/googletest ${gtest}/googlemock)
target_link_options(neon-tests PRIVATE -static -Wl,--gc-sections)
part(core -O0 base/*.cpp base/statistics/*.cpp base/expressions/*.cpp core/*.cpp core/engines/*.cpp core/serving/*.cpp
     machine/host.cpp machine/placement.cpp machine/rapl.cpp machine/apple_chip.cpp)
part(model -O1 engine/model/*.cpp)
part(oracle -O1 engine/reference/*.cpp engine/measure/check.cpp engine/measure/workload.cpp)
part(cpu -O2 engine/cpu/*.cpp engine/cpu/units/*.cpp)
set_source_files_properties("${root}/engine/cpu/kernels.cpp" "${root}/engine/cpu/block_products.cpp"
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
part(tests -O0 tests/engine/conformance/*.cpp tests/engine/quantization_test.cpp
     tests/engine/cpu/block_products_test.cpp tests/engine/cpu/matrix_units_test.cpp)

enable_testing()
function(on cpu instruction_set shards filter)
  foreach(shard RANGE 1 ${shards})
    math(EXPR index "${shard} - 1")
    add_test(NAME ${cpu}/${shard} COMMAND qemu-aarch64 -cpu ${cpu} $<TARGET_FILE:neon-tests> --gtest_filter=${filter})
    set_tests_properties(${cpu}/${shard} PROPERTIES ENVIRONMENT "GTEST_TOTAL_SHARDS=${shards};GTEST_SHARD_INDEX=${index}"
                         PASS_REGULAR_EXPRESSION "On cpu ${instruction_set}[^+].*PASSED" FAIL_REGULAR_EXPRESSION "FAILED")
  endforeach()
endfunction()
on(max NEON.dotprod.bf16.i8mm 4 *)
on(neoverse-n1 NEON.dotprod 1 BlockProducts.*)
on(cortex-a72 NEON 1 BlockProducts.*)
