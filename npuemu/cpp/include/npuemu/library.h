// The calls beyond the basic instructions. The Matmul object and the host's side have headers of their own.
#pragma once
#include "npuemu/scalars.h"
#include "npuemu/debugging.h"
#include "npuemu/memories.h"
#include "npuemu/reductions.h"
#include "npuemu/selection.h"
#include "npuemu/rearranging.h"
#include "npuemu/sorting.h"
#include "npuemu/images.h"
#include "npuemu/maths.h"
#include "npuemu/normalising.h"
