// The runtime is compiled as one unit.
#include "records.cpp"
#include "roles.cpp"
#include "signals.cpp"
