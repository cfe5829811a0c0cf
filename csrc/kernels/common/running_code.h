#pragma once

namespace gpuops {

// Asks about the code and not the current GPU: a Hopper may be running our compute_80 PTX.
bool runs_hopper_code();

}  // namespace gpuops
