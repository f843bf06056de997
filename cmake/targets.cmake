function(nightbench_configure target)
  target_include_directories(${target} PUBLIC "${PROJECT_SOURCE_DIR}")
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${NIGHTBENCH_WARNINGS}>")
endfunction()

# The .cpp files of FOLDERS (by default the folder called `name`), apart from any *main.cpp and
# program_backend.cpp, as a static library, or with OBJECT as objects that are always linked.
function(nightbench_library name)
  cmake_parse_arguments(ARG "OBJECT" "" "FOLDERS;USES" ${ARGN})
  if(NOT ARG_FOLDERS)
    set(ARG_FOLDERS ${name})
  endif()
  list(TRANSFORM ARG_FOLDERS APPEND "/*.cpp")
  file(GLOB sources CONFIGURE_DEPENDS ${ARG_FOLDERS})
  list(FILTER sources EXCLUDE REGEX "(main|program_backend)\\.cpp$")
  if(ARG_OBJECT)
    add_library(${name} OBJECT ${sources})
  else()
    add_library(${name} STATIC ${sources})
  endif()
  nightbench_configure(${name})
  target_link_libraries(${name} PUBLIC ${ARG_USES})
endfunction()

function(nightbench_program name)
  cmake_parse_arguments(ARG "" "" "SOURCES;USES" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  nightbench_configure(${name})
  target_link_libraries(${name} PRIVATE ${ARG_USES})
endfunction()

# A library with the bytes of each file, as nightbench::assets::NAME_EXTENSION, which HEADER declares.
function(nightbench_embed name)
  cmake_parse_arguments(ARG "" "HEADER" "FILES" ${ARGN})
  set(source "${PROJECT_BINARY_DIR}/${name}.cpp")
  add_custom_command(OUTPUT "${source}" DEPENDS ${ARG_FILES} cmake/embed.cmake
    COMMAND "${CMAKE_COMMAND}" "-DOUTPUT=${source}" "-DHEADER=${ARG_HEADER}" "-DFILES=${ARG_FILES}" -P cmake/embed.cmake
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" VERBATIM)
  add_library(${name} STATIC "${source}")
  set_target_properties(${name} PROPERTIES UNITY_BUILD OFF)
  target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}")
endfunction()

# Where the system can. A program with no shared library is quicker to fork.
function(nightbench_link_statically name)
  include(CheckLinkerFlag)
  check_linker_flag(CXX -static NIGHTBENCH_LINKS_STATICALLY)
  if(NIGHTBENCH_LINKS_STATICALLY AND NOT NIGHTBENCH_SANITIZE)
    target_link_options(${name} PRIVATE -static)
  endif()
endfunction()

string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
string(STRIP "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${build_type}} -std=c++${CMAKE_CXX_STANDARD}" build_flags)
set(build_info_source "${PROJECT_BINARY_DIR}/build_info.cpp")
add_custom_target(write_build_info
  COMMAND "${CMAKE_COMMAND}" "-DSOURCE=${PROJECT_SOURCE_DIR}" "-DOUTPUT=${build_info_source}"
          "-DVERSION=${PROJECT_VERSION}" "-DCOMPILER=${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}"
          "-DFLAGS=${build_flags}" -P "${PROJECT_SOURCE_DIR}/cmake/write_build_info.cmake"
  BYPRODUCTS "${build_info_source}" COMMENT "Reading the commit" VERBATIM)
add_library(build_info STATIC "${build_info_source}")
set_target_properties(build_info PROPERTIES UNITY_BUILD OFF)
nightbench_configure(build_info)
add_dependencies(build_info write_build_info)
