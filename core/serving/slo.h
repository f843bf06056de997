#pragma once

#include <map>
#include <string>

#include "base/expressions/expression.h"
#include "core/serving/request_row.h"

namespace nightbench {

// A service level objective: what one request has to achieve, such as "ttft <= 500ms and tpot <= 50ms".
class Slo {
 public:
  // Throws an input error for bad syntax, an unknown name, or a limit on a time that has no unit.
  explicit Slo(const std::string& text);

  // A request that failed misses it. Nothing if the answer depends on a count or a gap that the server did
  // not show.
  std::optional<bool> is_met_by(const RequestRow& request) const;
  // The upper limit of each time that has one whatever the others are.
  std::map<std::string, Seconds> limits() const;

 private:
  Expression expression_;
};

}  // namespace nightbench
