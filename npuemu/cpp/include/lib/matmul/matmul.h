#pragma once
#include "npuemu/matmul.h"
