// The host's side of the high-level calls.
#pragma once
#include <iostream>

#include "npuemu/matmul_tilers.h"
#include "npuemu/scratch_sizes.h"
#include "register/tilingdata_base.h"
