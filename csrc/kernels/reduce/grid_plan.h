// The second half of planning: once plan.cpp has chosen a strategy for `plan.shape`, these share
// the work out over blocks and threads. Every share is a whole subtree of the reduction's tree.
#pragma once

#include "kernels/reduce/plan.h"

namespace gpuops::reduce {

void plan_elementwise(Plan& plan);
void plan_short_rows(Plan& plan, const DeviceLimits& limits);
void plan_rows(Plan& plan, const Problem& problem);
void plan_outer_and_inner(Plan& plan, const Problem& problem);
void plan_gathered(Plan& plan);
void plan_columns(Plan& plan, const Problem& problem, const DeviceLimits& limits);

// The size of one partial result.
int64_t state_bytes(const Plan& plan);

int64_t workspace_budget(const Plan& plan);

}  // namespace gpuops::reduce
