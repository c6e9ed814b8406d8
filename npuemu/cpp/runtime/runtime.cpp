// The runtime is compiled as one unit.
#include "encoding.cpp"
#include "handles.cpp"
#include "records.cpp"
#include "roles.cpp"
#include "signals.cpp"
