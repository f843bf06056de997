cmake_minimum_required(VERSION 3.22)
project(nightbench VERSION 0.1.0 LANGUAGES CXX)

option(NIGHTBENCH_TESTS "Build the tests and benchmarks" ON)
option(NIGHTBENCH_QUICK "Build for this machine's GPUs alone, and optimize less the code that is never timed" OFF)
option(NIGHTBENCH_WERROR "Treat warnings as errors" OFF)
set(NIGHTBENCH_SANITIZE "" CACHE STRING "Sanitizers to build with, as -fsanitize takes them")

include(cmake/compiler.cmake)
include(cmake/dependencies.cmake)
include(cmake/accelerators.cmake)
include(cmake/targets.cmake)

# A folder may use only those on lower lines. ops/checks/includes.py holds the source to the same order.
nightbench_library(base FOLDERS base base/expressions base/statistics
                   USES fmt::fmt nlohmann_json::nlohmann_json OpenSSL::Crypto Threads::Threads build_info ${CMAKE_DL_LIBS})
target_link_libraries(base PRIVATE simdjson::simdjson PkgConfig::Utf8proc Iconv::Iconv)
# Apart, so that the engines need not load libcurl.
nightbench_library(base_urls FOLDERS base/urls USES CURL::libcurl)
nightbench_library(core FOLDERS core core/engines core/serving USES base)
nightbench_library(machine FOLDERS machine machine/processes USES core)
nightbench_program(nightbench-supervisor SOURCES machine/processes/supervisor_main.cpp)
nightbench_link_statically(nightbench-supervisor)

nightbench_library(sweeps USES core PkgConfig::Yaml)
nightbench_library(storage USES machine base_urls SQLite3::SQLite3)
target_link_libraries(storage PRIVATE PkgConfig::Zstd)
nightbench_library(formats USES core)
nightbench_library(protocol USES machine PkgConfig::ZeroMQ)
target_link_libraries(protocol PRIVATE simdjson::simdjson)
nightbench_library(checkpoints USES machine base_urls CURL::libcurl)
add_subdirectory(engine)

nightbench_library(coordinator FOLDERS coordinator coordinator/scheduling coordinator/goals
                   USES sweeps storage protocol checkpoints formats)
target_link_libraries(coordinator PRIVATE Eigen3::Eigen)
# It alone includes Eigen, which is slow to compile, and far too slow to run without optimization.
set_source_files_properties(coordinator/goals/gaussian_process.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                            COMPILE_OPTIONS $<$<CONFIG:Debug>:-O1>)
nightbench_library(analysis USES storage sweeps)
nightbench_library(agent FOLDERS agent agent/adapters agent/job agent/spool USES protocol checkpoints formats engine_model engine_serving engine_quality)
add_dependencies(agent nightbench-supervisor engines)

nightbench_library(client USES coordinator analysis agent)

nightbench_library(views USES client)
nightbench_library(workflows USES client)

nightbench_embed(web_assets HEADER web/assets.h
                 FILES web/assets/style.css web/assets/charts.js web/assets/downloads.js web/assets/page.js "${CHART_JS}")
nightbench_library(web USES views workflows web_assets)
target_link_libraries(web PRIVATE httplib)

nightbench_library(cli FOLDERS cli cli/commands USES web)
nightbench_program(nightbench SOURCES cli/main.cpp USES cli CLI11::CLI11)

if(NIGHTBENCH_QUICK)
  # GCC compiles no faster below -O1, nor with precompiled headers.
  foreach(target core machine sweeps storage formats protocol checkpoints coordinator analysis agent client views workflows
                 web cli nightbench)
    target_compile_options(${target} PRIVATE -O1 $<$<CXX_COMPILER_ID:GNU>:-fno-inline-functions-called-once>)
  endforeach()
endif()
include(cmake/install.cmake)

if(NIGHTBENCH_TESTS)
  # A sanitized benchmark would measure the sanitizer.
  if(NIGHTBENCH_SANITIZE)
    add_subdirectory(ops/benchmarks EXCLUDE_FROM_ALL)
  else()
    add_subdirectory(ops/benchmarks)
  endif()
  enable_testing()
  add_subdirectory(tests)
endif()
