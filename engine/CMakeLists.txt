# The agent and the submitter need to know models, but not to run them.
nightbench_library(engine_model FOLDERS model USES machine)
nightbench_library(engine_quality FOLDERS quality USES core)
nightbench_library(engine_measure FOLDERS measure reference USES engine_model engine_quality)

nightbench_library(engine_cpu FOLDERS cpu cpu/units USES engine_model highway)
# Highway includes these files again for each instruction set. SVE's sizeless vectors cannot form the arrays
# that a tile keeps its sums in, so those CPUs run NEON.
set_source_files_properties(cpu/kernels.cpp cpu/block_products.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                            COMPILE_OPTIONS $<$<CONFIG:Debug>:-O1>)
if(NIGHTBENCH_SANITIZE MATCHES "undefined")
  # These take the address of every vector in the unrolled tiles, which are then far slower to compile.
  # AddressSanitizer still checks each load and store.
  set_property(SOURCE cpu/kernels.cpp cpu/block_products.cpp APPEND PROPERTY COMPILE_OPTIONS
               -fno-sanitize=null,alignment,object-size,pointer-overflow,vptr)
endif()
target_compile_definitions(engine_cpu PUBLIC HWY_WANT_AVX3_DL
  "HWY_DISABLED_TARGETS=(HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV|HWY_SSSE3)")

# Each back end is a program of its own, so that a machine needs only the libraries of its own devices.
add_custom_target(engines)
add_library(engine_main OBJECT main.cpp)
nightbench_configure(engine_main)
target_link_libraries(engine_main PUBLIC engine_measure)
function(nightbench_engine program folder)
  add_library(backend_${folder} STATIC ${folder}/program_backend.cpp)
  nightbench_configure(backend_${folder})
  target_link_libraries(backend_${folder} PUBLIC engine_${folder} ${ARGN})
  nightbench_program(${program} USES engine_main backend_${folder})
  add_dependencies(engines ${program})
endfunction()

nightbench_engine(nightbench-engine cpu)

# The agent talks to servers and the submitter reads workloads, but only nightbench-load generates load.
nightbench_library(engine_serving FOLDERS serving USES machine CURL::libcurl)
target_link_libraries(engine_serving PRIVATE simdjson::simdjson)
nightbench_library(engine_load FOLDERS load USES engine_serving PkgConfig::Libevent)
nightbench_program(nightbench-load SOURCES load/main.cpp USES engine_load)
add_dependencies(engines nightbench-load)

if(CUDAToolkit_FOUND)
  # The host's half. It is linked to the real kernels and libraries here, and to the emulator in the tests.
  nightbench_library(engine_cuda FOLDERS cuda USES engine_model)
  target_include_directories(engine_cuda SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
endif()
if(CMAKE_CUDA_COMPILER_LOADED)
  file(GLOB kernels CONFIGURE_DEPENDS cuda/kernels/*.cu)
  add_library(cuda_kernels STATIC ${kernels})
  set_target_properties(cuda_kernels PROPERTIES UNITY_BUILD OFF CUDA_STANDARD 17)
  target_include_directories(cuda_kernels PUBLIC "${PROJECT_SOURCE_DIR}")
  target_compile_options(cuda_kernels PRIVATE -Xptxas=--warn-on-spills,--warn-on-local-memory-usage
                         $<$<BOOL:${NIGHTBENCH_WERROR}>:-Werror=all-warnings>)
  target_link_libraries(cuda_kernels PUBLIC CUDA::cublas CUDA::cudart_static)
  nightbench_engine(nightbench-engine-cuda cuda cuda_kernels)
endif()

if(MLX_FOUND)
  nightbench_library(engine_apple FOLDERS apple USES engine_model mlx)
  nightbench_engine(nightbench-engine-apple apple)
endif()

# The Python engines and their shared runner lie in one folder, where they can import each other.
file(GLOB runner CONFIGURE_DEPENDS python/*.py pytorch/*.py mlx/*.py)
foreach(file ${runner})
  get_filename_component(name "${file}" NAME)
  configure_file("${file}" "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/nightbench-engine-python/${name}" COPYONLY)
endforeach()
