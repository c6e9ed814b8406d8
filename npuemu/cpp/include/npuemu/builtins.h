// What the vendor's compiler knows without a header. It is included before every source.
// __global__, __vector__, __cube__, __mix__ and __kfc_workspace__ are not macros: rewrite.py reads and removes them.
#pragma once
#include <cstdio>

#include "npuemu/bridge.h"

#define __aicore__ __attribute__(())  // which marks device code for loop_rewrite.py
#define __host__
#define __host_aicore__
#define __gm__
#define __ubuf__
#define __cbuf__
#define __ca__
#define __cb__
#define __cc__
#define __fbuf__
#define __BLOCK_LOCAL__  // each core is a process, so every global is its own
#define __sync_alias__
#define __sync_noalias__
#define __schedmode__(mode)
#define __forceinline__ inline
#define GM_ADDR __gm__ uint8_t*

// One build serves the host and both kinds of core, so code chosen by these would silently vanish.
#pragma GCC poison __DAV_C220_CUBE__ __DAV_C220_VEC__ __DAV_CUBE__ __DAV_VEC__
#if __NPU_ARCH__ == 3510
#pragma GCC poison __DAV_C310_CUBE__ __DAV_C310_VEC__
#endif
#ifndef __NPU_DEVICE__
#pragma GCC poison __NPU_DEVICE__
#endif

namespace npuemu {

struct Identity { int64_t kind, block, blocks, sub_block, ratio; };
extern Identity core;  // all zero on the host

using Entry = void (*)(void* closure);
void prepare(const char* kernel, Entry entry, const void* closure, size_t size, const uint64_t* pointers, size_t count);
void launch(int64_t blocks);

template <class T>
uint64_t pointer_in(const T& argument) {
    if constexpr (std::is_pointer_v<T>) return reinterpret_cast<uintptr_t>(argument);
    else return 0;
}

// The body of every __global__ function is handed to this, as a closure over its parameters.
template <class Body, class... P>
void kernel(const char* name, Body body, const P&... parameters) {
    if (core.blocks) return body();
    const uint64_t pointers[] = {pointer_in(parameters)..., 0};
    prepare(name, [](void* closure) { (*static_cast<Body*>(closure))(); }, &body, sizeof body, pointers, sizeof...(P));
}

// `k<<<blocks, ...>>>(x)` becomes `k(x), launch(blocks, ...)`. Launches are synchronous, so streams do not matter.
template <class Second, class... Stream>
void launch(int64_t blocks, Second second, Stream...) {
    if constexpr (std::is_integral_v<Second>) {
        if (second) unsupported("dynamic UB, the second value between <<< and >>>; pass 0 or nullptr");
    }
    launch(blocks);
}

// One execution of a loop in device code. The emulator hears of it with the next call.
struct Loop {
    static Loop* innermost;
    static bool has_moved;
    Loop* outer = innermost;
    uint64_t passes = 0;
    uint32_t handle = 0;
    int kind;  // a `Kind` of loop_rewrite.py

    explicit Loop(int given) : kind(given) { innermost = core.blocks ? this : nullptr, has_moved = core.blocks; }
    ~Loop() { innermost = outer, has_moved = core.blocks; }
    bool goes_on(bool test) { return passes += test, has_moved = core.blocks, test; }
};

template <class T> inline constexpr bool is_place = false;  // what `tensor(i)` gives
template <class T>
auto plain(const T& value) {
    if constexpr (is_place<T>) return value.read();
    else return value;
}

template <class T>
auto printable(T value) {
    if constexpr (is_float16<decltype(plain(value))>) return static_cast<double>(plain(value));
    else return plain(value);
}

}  // namespace npuemu

template <class... A, std::enable_if_t<((npuemu::is_float16<A> || npuemu::is_place<A>) || ...), int> = 0>
int printf(const char* format, A... values) { return printf(format, npuemu::printable(values)...); }

NPUEMU_PLAIN_ENUM(pipe_t, "PipeID", PIPE_S, PIPE_V, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_ALL, PIPE_FIX = 10)
NPUEMU_PLAIN_ENUM(QuantMode_t, "QuantModes", NoQuant, F322F16, F322BF16, DEQF16, VDEQF16, QF322B8_PRE, VQF322B8_PRE, REQ8, VREQ8)
enum event_t : int32_t { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };

static const int64_t& block_idx = npuemu::core.block;
static const int64_t& block_num = npuemu::core.blocks;
static const int64_t& g_coreType = npuemu::core.kind;
inline int64_t get_block_idx() { return npuemu::core.block; }
inline int64_t get_block_num() { return npuemu::core.blocks; }
inline int64_t get_subblockid() { return npuemu::core.sub_block; }
inline int64_t get_subblockdim() { return npuemu::core.ratio; }

inline void set_flag(pipe_t source, pipe_t target, int32_t id) { npuemu::call("set_flag", npuemu::made("calls:event", source, target), id); }
inline void wait_flag(pipe_t source, pipe_t target, int32_t id) { npuemu::call("wait_flag", npuemu::made("calls:event", source, target), id); }
inline void pipe_barrier(pipe_t pipe) { npuemu::call("pipe_barrier", pipe); }
inline void ffts_cross_core_sync(pipe_t pipe, uint64_t word) { npuemu::call("calls:ffts_cross_core_sync", pipe, word); }
inline void wait_flag_dev(uint16_t id) { npuemu::call("cross_core_wait_flag", id); }
inline void set_ffts_base_addr(uint64_t) {}  // cross-core flags need no setting up here
