// Ascend C for npuemu. Each call forwards to the kernel language, which alone knows what it means and costs.
#pragma once
#include <cassert>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "npuemu/enums.h"
#include "npuemu/system.h"
#include "npuemu/tensors.h"
#include "npuemu/queues.h"
#include "npuemu/sync.h"
#include "npuemu/copies.h"
#include "npuemu/vector.h"
#include "npuemu/cube.h"
#include "npuemu/tiling_data.h"
#include "npuemu/library.h"
