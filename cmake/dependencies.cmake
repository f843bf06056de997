# ops/setup installs these from the system's packages. Some supported systems lack Highway and Chart.js in a
# version that will do, so those two fall back to a pinned download.
find_package(Threads REQUIRED)
# An active conda environment puts its libraries within reach of the PATH, and they need its own compiler. So
# pkg-config is the compiler's neighbour, and the PATH is not searched for libraries.
get_filename_component(compiler_folder "${CMAKE_CXX_COMPILER}" DIRECTORY)
find_program(PKG_CONFIG_EXECUTABLE NAMES pkg-config pkgconf HINTS "${compiler_folder}")
find_package(PkgConfig REQUIRED)
set(CMAKE_FIND_USE_SYSTEM_ENVIRONMENT_PATH OFF)
find_package(OpenSSL REQUIRED)
find_package(CURL REQUIRED)
find_package(SQLite3 3.34 REQUIRED)
# Recent versions of CMake warn of the name that older ones give it.
if(NOT TARGET SQLite3::SQLite3)
  add_library(SQLite3::SQLite3 ALIAS SQLite::SQLite3)
endif()
find_package(fmt 8 REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(simdjson REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(Iconv REQUIRED)
find_package(CLI11 2 REQUIRED)
pkg_check_modules(ZeroMQ REQUIRED IMPORTED_TARGET GLOBAL libzmq>=4.3)
pkg_check_modules(Utf8proc REQUIRED IMPORTED_TARGET GLOBAL libutf8proc)
pkg_check_modules(Zstd REQUIRED IMPORTED_TARGET GLOBAL libzstd>=1.4)
pkg_check_modules(Libevent REQUIRED IMPORTED_TARGET GLOBAL libevent_core>=2.1)
pkg_check_modules(Yaml REQUIRED IMPORTED_TARGET GLOBAL yaml-cpp>=0.7)

# CMake sorts libzmq's -isystem flag one way when it asks pkg-config, and another when it reads its cache. The second
# configure would then change the command of every unit that uses ZeroMQ.
set_target_properties(PkgConfig::ZeroMQ PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "$CACHE{ZeroMQ_INCLUDE_DIRS}"
                                                   INTERFACE_COMPILE_OPTIONS "$CACHE{ZeroMQ_CFLAGS_OTHER}")
find_path(CPPZMQ_INCLUDE_DIR zmq.hpp REQUIRED)
target_include_directories(PkgConfig::ZeroMQ INTERFACE "${CPPZMQ_INCLUDE_DIR}")

add_library(highway INTERFACE)
pkg_check_modules(Highway IMPORTED_TARGET GLOBAL libhwy>=1.0.3)
if(Highway_FOUND)
  target_link_libraries(highway INTERFACE PkgConfig::Highway)
else()
  include(FetchContent)
  foreach(part TESTS EXAMPLES CONTRIB INSTALL)
    set(HWY_ENABLE_${part} OFF CACHE BOOL "")
  endforeach()
  FetchContent_Declare(hwy
    URL https://github.com/google/highway/archive/refs/tags/1.2.0.tar.gz
    URL_HASH SHA256=7e0be78b8318e8bdbf6fa545d2ecb4c90f947df03f7aadc42c1967f019e63343)
  FetchContent_MakeAvailable(hwy)
  set_target_properties(hwy PROPERTIES UNITY_BUILD OFF)
  target_include_directories(highway SYSTEM INTERFACE "${hwy_SOURCE_DIR}")
  target_link_libraries(highway INTERFACE hwy)
endif()

# Debian's is a shared library, whose flags must match. Homebrew's is one header.
add_library(httplib INTERFACE)
pkg_check_modules(Httplib QUIET IMPORTED_TARGET GLOBAL cpp-httplib>=0.10)
if(Httplib_FOUND)
  target_link_libraries(httplib INTERFACE PkgConfig::Httplib)
else()
  find_path(HTTPLIB_INCLUDE_DIR httplib.h REQUIRED)
  target_include_directories(httplib SYSTEM INTERFACE "${HTTPLIB_INCLUDE_DIR}")
endif()

if(NIGHTBENCH_TESTS)
  find_package(GTest REQUIRED)
endif()
unset(CMAKE_FIND_USE_SYSTEM_ENVIRONMENT_PATH)

set(CHART_JS /usr/share/javascript/chart.js/chart.min.js CACHE FILEPATH "chart.min.js of Chart.js 3")
if(NOT EXISTS "${CHART_JS}")
  # Debian's package, so that every build has the same file. A .deb is an archive with another inside.
  include(FetchContent)
  set(package debian/pool/main/n/node-chart.js/libjs-chart.js_3.9.1+~0.2.1-2_all.deb)
  FetchContent_Declare(chart URL http://deb.debian.org/${package} http://archive.debian.org/${package}
                       URL_HASH SHA256=16456ab02ad662f480ae3f4d0769a069f69133d0a957821925bbdd648ae5390a
                       DOWNLOAD_NAME chart.deb DOWNLOAD_NO_EXTRACT ON)
  FetchContent_MakeAvailable(chart)
  foreach(archive chart.deb data.tar.xz)
    file(ARCHIVE_EXTRACT INPUT "${chart_SOURCE_DIR}/${archive}" DESTINATION "${chart_SOURCE_DIR}")
  endforeach()
  set(CHART_JS "${chart_SOURCE_DIR}/usr/share/javascript/chart.js/chart.min.js")
endif()
