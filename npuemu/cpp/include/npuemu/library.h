// The calls beyond the basic instructions.
#pragma once
