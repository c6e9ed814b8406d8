// The numbers by which a process knows the emulator's objects. Only a core, which has one thread, gives any back.
#include "runtime.h"

namespace npuemu {
namespace {

struct Use { uint32_t copies, life, next_spare; };
Buffer uses;
uint32_t handles, spare, of_globals;

Use& use_of(uint32_t handle) {
    while (uses.size <= handle * sizeof(Use)) memset(uses.grow(sizeof(Use)), 0, sizeof(Use));
    return reinterpret_cast<Use*>(uses.data)[handle];
}

}  // namespace

// The emulator has heard nothing of what the device's global objects made.
void disown_handles() { of_globals = handles, spare = 0; }

void put_handle(uint32_t handle) {
    if (handle <= of_globals) unsupported("a TPipe, tensor or Matmul that is made outside the kernel; declare it within");
    put_uint(handle);
}

uint32_t new_handle() {
    if (!spare) return __atomic_add_fetch(&handles, 1, __ATOMIC_RELAXED);
    uint32_t handle = spare;
    spare = use_of(handle).next_spare;
    return handle;
}

// A number beyond all handles comes from a tensor that has been overwritten.
uint32_t life_of(uint32_t handle) { return !handle ? 0 : handle <= handles ? use_of(handle).life : ~0u; }

void count_copy(uint32_t handle, uint32_t life, int change) {
    if (!handle || handle > handles || use_of(handle).life != life) return;
    Use& use = use_of(handle);
    if (!(use.copies += change) && handle > of_globals) ++use.life, use.next_spare = spare, spare = handle;
}

}  // namespace npuemu
