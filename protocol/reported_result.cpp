#include "protocol/reported_result.h"

#include "protocol/direct_json.h"

namespace nightbench {

Result reported_result(std::string_view record) {
  Result result;
  const int newest_version = result.record_version;
  const auto json = parse_directly(record);
  if (!json || !read_directly(*json, result) || result.record_version > newest_version)
    return from_record(record);
  return result;
}

}  // namespace nightbench
