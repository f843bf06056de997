set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

# Most of a file's compile time is its headers, so a folder compiles several times faster as one unit.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER "${CCACHE}")
endif()

# Keeps the checkout's path out of the programs, which also lets ccache serve another checkout.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=>")

set(NIGHTBENCH_WARNINGS -Wall -Wextra -Wpedantic -Wshadow -Wnon-virtual-dtor -Wimplicit-fallthrough
                        -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # The first two fire falsely inside libstdc++'s string and optional at -O3; the last, on every unity build.
  list(APPEND NIGHTBENCH_WARNINGS -Wno-restrict -Wno-maybe-uninitialized -Wno-subobject-linkage)
  # It fires on any function that takes a temporary and returns a reference to something else.
  if(CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
    list(APPEND NIGHTBENCH_WARNINGS -Wno-dangling-reference)
  endif()
elseif(NOT APPLE)
  # libstdc++'s stable_sort uses a function that it has deprecated itself.
  list(APPEND NIGHTBENCH_WARNINGS -Wno-deprecated-declarations)
endif()
if(NIGHTBENCH_WERROR)
  list(APPEND NIGHTBENCH_WARNINGS -Werror)
endif()

# The compilers have no macro in common for a sanitizer.
if(NIGHTBENCH_SANITIZE MATCHES "address")
  add_compile_definitions(NIGHTBENCH_ADDRESS_SANITIZED)
endif()
if(NIGHTBENCH_SANITIZE)
  add_compile_definitions(NIGHTBENCH_SANITIZED)
  string(APPEND CMAKE_CXX_FLAGS " -fsanitize=${NIGHTBENCH_SANITIZE} -fno-sanitize-recover=all"
                                " -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS")
endif()
