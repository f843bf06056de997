# Runs at every build, so that a result never names the commit of an earlier one. It rewrites OUTPUT only when
# something changed.
function(git result)
  execute_process(COMMAND git ${ARGN} WORKING_DIRECTORY "${SOURCE}" OUTPUT_VARIABLE text
                  OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

# git archive fills in the commit and its tree. The files are held against that tree, and count as dirty if there
# is no git to do so.
macro(read_archive)
  file(READ "${SOURCE}/cmake/archive.txt" stamp)
  if(stamp MATCHES "^([0-9a-f]+) ([0-9a-f]+)")
    set(commit "${CMAKE_MATCH_1}")
    set(tree "${CMAKE_MATCH_2}")
    set(ENV{GIT_DIR} "${OUTPUT}.git")
    set(ENV{GIT_CONFIG_GLOBAL} /dev/null)
    git(ignored init --quiet --bare)
    # Builds and package managers leave their own files at the top.
    git(ignored --work-tree=. add --all -- .ci .clang-format .clang-tidy .gitattributes .github .gitignore CHANGELOG.md
        CMakeLists.txt CMakePresets.json LICENSE README.md pyproject.toml agent analysis base checkpoints cli client cmake
        coordinator core docs engine formats machine ops protocol python storage sweeps tests views web workflows)
    file(WRITE "${OUTPUT}.git/stamp" "$Format:%H %T$\n")
    git(stamp hash-object -w "${OUTPUT}.git/stamp")
    git(ignored update-index --cacheinfo "100644,${stamp},cmake/archive.txt")
    git(found write-tree)
    if(NOT found STREQUAL tree)
      set(dirty true)
    endif()
  endif()
endmacro()

set(commit "")
set(dirty false)
# Without this test, a copy inside another repository would take that repository's commit.
if(EXISTS "${SOURCE}/.git")
  git(commit rev-parse --verify --quiet HEAD)
  git(edited --no-optional-locks status --porcelain --untracked-files=no)
  git(added ls-files --others --exclude-standard -- "*.cpp" "*.h" "*.cu" "*.cuh")
  if(NOT "${edited}${added}" STREQUAL "")
    set(dirty true)
  endif()
else()
  read_archive()
endif()

file(CONFIGURE OUTPUT "${OUTPUT}" @ONLY CONTENT [[
#include "base/build_info.h"

namespace nightbench::build_info {
const char* const version = "@VERSION@";
const char* const commit = "@commit@";
const bool dirty = @dirty@;
const char* const compiler = "@COMPILER@";
const char* const flags = R"flags(@FLAGS@)flags";
}
]])
