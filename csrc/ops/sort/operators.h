#pragma once

#include "gpuops/gpuops.h"
#include "ops/common/operator.h"
#include "ops/sort/call.h"

namespace gpuops::sort {

using Sort = Operator<"sort", decltype(ops::sort)>;
using SortInPlace = Operator<"sort_", decltype(ops::sort_)>;
using SortByKey = Operator<"sort_by_key", decltype(ops::sort_by_key)>;
using SortByKeyInPlace = Operator<"sort_by_key_", decltype(ops::sort_by_key_)>;

}  // namespace gpuops::sort
