# One suite, linked to each back end.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(conformance OBJECT ${sources})
nightbench_configure(conformance)
target_compile_options(conformance PRIVATE -O0)
target_link_libraries(conformance PUBLIC engine_measure GTest::gmock GTest::gtest)

# With the tests of that folder too.
function(nightbench_conformance program folder)
  file(GLOB sources CONFIGURE_DEPENDS "../${folder}/*.cpp")
  nightbench_program(${program} SOURCES ${sources} USES conformance ${ARGN})
  target_compile_options(${program} PRIVATE -O0)
  gtest_discover_tests(${program} TEST_PREFIX ${folder}/ DISCOVERY_MODE PRE_TEST)
endfunction()

# It is skipped where there is no such device.
function(nightbench_conformance_on_hardware backend)
  nightbench_program(nightbench-conformance-${backend} USES conformance backend_${backend})
  add_test(NAME hardware/${backend} COMMAND nightbench-conformance-${backend})
  set_tests_properties(hardware/${backend} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

nightbench_conformance(nightbench-conformance-cpu cpu backend_cpu)
set_source_files_properties(../cpu/emulated_dots.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

if(TARGET backend_cuda)
  nightbench_conformance_on_hardware(cuda)
endif()

if(TARGET engine_cuda)
  find_library(BOOST_CONTEXT boost_context)
endif()
if(TARGET engine_cuda AND BOOST_CONTEXT)
  nightbench_library(cuda_emulator FOLDERS ../cuda/emulator USES engine_cuda ${BOOST_CONTEXT})
  target_include_directories(cuda_emulator BEFORE PUBLIC ../cuda/emulator/include)
  # Kernels read memory as whatever type they need, and are too slow to test without optimising.
  target_compile_options(cuda_emulator PUBLIC -Wno-unknown-pragmas PRIVATE -fno-strict-aliasing -O2)
  nightbench_conformance(nightbench-conformance-emulated-cuda cuda engine_cuda cuda_emulator)
  add_dependencies(nightbench-conformance-emulated-cuda fake_nvml)
elseif(TARGET engine_cuda)
  message(WARNING "The tests of emulated CUDA are left out; they need Boost.Context")
endif()

# What ops/hardware-kit packs.
add_custom_target(kit)
add_dependencies(kit nightbench nightbench-supervisor engines)
foreach(backend cpu cuda apple)
  if(TARGET backend_${backend})
    add_dependencies(kit nightbench-conformance-${backend} nightbench-roofline-${backend})
  endif()
endforeach()

if(TARGET backend_apple)
  nightbench_conformance_on_hardware(apple)
  nightbench_conformance(nightbench-conformance-mlx-on-cpu apple engine_apple)
endif()
