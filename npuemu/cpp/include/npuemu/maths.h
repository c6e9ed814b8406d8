// The elementwise calls of the vector library. `isReuseSource` only permits overwriting a source, which none needs.
#pragma once

// A call that ends in an optional scratch tensor and an optional count. The bracketed lists are its template
// parameters, its leading parameters, and those as arguments.
#define NPUEMU_LIBRARY_FORM(Name, op, types, parameters, ...) \
    template <NPUEMU_OPEN types> void Name parameters { npuemu::call(op, __VA_ARGS__); }
#define NPUEMU_LIBRARY_CALL(Name, op, types, parameters, arguments)                                                             \
    NPUEMU_LIBRARY_FORM(Name, op, types, (NPUEMU_OPEN parameters, npuemu::Count count = {}), NPUEMU_OPEN arguments, count)      \
    NPUEMU_LIBRARY_FORM(Name, op, types, (NPUEMU_OPEN parameters, NPUEMU_SCRATCH, npuemu::Count count = {}), NPUEMU_OPEN arguments, count, tmp)
#define NPUEMU_SCRATCH const LocalTensor<uint8_t>& tmp
#define NPUEMU_ONE_SOURCE const LocalTensor<T>& dst, const LocalTensor<T>& src
#define NPUEMU_TWO_SOURCES const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1
#define NPUEMU_REUSING (class T, bool isReuseSource = false)

namespace npuemu {

// A count that may be left out, and is then None.
struct Count {
    int64_t value = -1;
    Count() = default;
    template <class T, std::enable_if_t<std::is_convertible_v<T, uint32_t>, int> = 0>
    Count(T count) : value(static_cast<uint32_t>(count)) {}
    void npuemu_put() const { value < 0 ? put_nil() : put_int(value); }
};

}  // namespace npuemu

namespace AscendC {

#define NPUEMU_FUNCTION(Name, op) NPUEMU_LIBRARY_CALL(Name, op, NPUEMU_REUSING, (NPUEMU_ONE_SOURCE), (dst, src))
#define NPUEMU_FUNCTION_OF_TWO(Name, op) NPUEMU_LIBRARY_CALL(Name, op, NPUEMU_REUSING, (NPUEMU_TWO_SOURCES), (dst, src0, src1))
#include "npuemu/maths.def"
#undef NPUEMU_FUNCTION
#undef NPUEMU_FUNCTION_OF_TWO

// Both kinds of Gelu are worked in float here.
NPUEMU_LIBRARY_CALL(Gelu, "ext.gelu", (class T, bool highPrecision = false, bool highPerformance = false), (NPUEMU_ONE_SOURCE), (dst, src))
NPUEMU_LIBRARY_CALL(SwiGLU, "ext.swiglu", NPUEMU_REUSING, (NPUEMU_TWO_SOURCES, float beta), (dst, src0, src1, beta))
NPUEMU_LIBRARY_CALL(Power, "ext.power", NPUEMU_REUSING, (NPUEMU_TWO_SOURCES), (dst, src0, src1))
NPUEMU_LIBRARY_CALL(Power, "ext.power", NPUEMU_REUSING, (NPUEMU_ONE_SOURCE, npuemu::Given<T> exponent), (dst, src, exponent))
NPUEMU_LIBRARY_CALL(Power, "ext.power", NPUEMU_REUSING, (const LocalTensor<T>& dst, npuemu::Given<T> base, const LocalTensor<T>& src), (dst, base, src))

template <class T, bool isReuseSource = false> void Silu(NPUEMU_ONE_SOURCE, uint32_t count) { npuemu::call("ext.swish", dst, src, 1, count); }
template <class T, bool isReuseSource = false>
void Swish(NPUEMU_ONE_SOURCE, uint32_t count, npuemu::Given<T> beta) { npuemu::call("ext.swish", dst, src, beta, count); }

template <class T, bool isReuseSource = false> void ClampMax(NPUEMU_ONE_SOURCE, npuemu::Given<T> limit, uint32_t count) { Mins(dst, src, limit, count); }
template <class T, bool isReuseSource = false> void ClampMin(NPUEMU_ONE_SOURCE, npuemu::Given<T> limit, uint32_t count) { Maxs(dst, src, limit, count); }
template <class T, bool isReuseSource = false>
void ClampMax(NPUEMU_ONE_SOURCE, NPUEMU_SCRATCH, npuemu::Given<T> limit, uint32_t count) { Mins(dst, src, limit, count); }
template <class T, bool isReuseSource = false>
void ClampMin(NPUEMU_ONE_SOURCE, NPUEMU_SCRATCH, npuemu::Given<T> limit, uint32_t count) { Maxs(dst, src, limit, count); }

// The library's overloads of two instructions.
template <class T, class U, bool isReuseSource = false>
void Axpy(const LocalTensor<T>& dst, const LocalTensor<U>& src, npuemu::Given<U> scalar, NPUEMU_SCRATCH, uint32_t count) {
    npuemu::call("adv.axpy", dst, src, scalar, count, tmp);
}
template <class T, uint8_t taylorLevel, bool isReuseSource = false>
void Exp(NPUEMU_ONE_SOURCE, NPUEMU_SCRATCH, uint32_t count) { npuemu::call("adv.exp", dst, src, count, taylorLevel, tmp); }
template <class T, uint8_t taylorLevel, bool isReuseSource = false>
void Exp(NPUEMU_ONE_SOURCE, uint32_t count) { npuemu::call("adv.exp", dst, src, count, taylorLevel); }

struct AscendQuantConfig {
    uint32_t calcCount, offsetCount, scaleCount, workLocalSize;
    npuemu::Count count(npuemu::Count given) const { return calcCount && workLocalSize ? calcCount : given; }
    npuemu::Count channels(npuemu::Count given) const { return scaleCount && workLocalSize ? scaleCount : given; }
};
inline constexpr AscendQuantConfig ASCEND_QUANT_DEFAULT_CFG{};

// `scratch` is a parameter and its comma, or nothing, and `argument` is then the scratch tensor or None.
#define NPUEMU_QUANT_HEAD(scratch)                                                                              \
    template <class T, bool isReuseSource = false, const AscendQuantConfig& config = ASCEND_QUANT_DEFAULT_CFG>  \
    void AscendQuant(const LocalTensor<int8_t>& dst, const LocalTensor<T>& src, NPUEMU_OPEN scratch
#define NPUEMU_QUANT(scratch, argument)                                                                                            \
    NPUEMU_QUANT_HEAD(scratch) float scale, float offset, npuemu::Count count = {}) {                                              \
        npuemu::call("adv.quant", dst, src, scale, offset, config.count(count), argument);                                         \
    }                                                                                                                              \
    NPUEMU_QUANT_HEAD(scratch) const LocalTensor<T>& scale, npuemu::Given<T> offset, npuemu::Count scales = {}, npuemu::Count count = {}) { \
        npuemu::call("ext.quant_by_channel", dst, src, scale, offset, config.channels(scales), config.count(count), argument);     \
    }                                                                                                                              \
    NPUEMU_QUANT_HEAD(scratch) const LocalTensor<T>& scale, const LocalTensor<T>& offset, npuemu::Count scales = {},               \
                               npuemu::Count offsets = {}, npuemu::Count count = {}) {                                             \
        if (scales.value != offsets.value) npuemu::unsupported("AscendQuant with a scaleCount other than its offsetCount");        \
        npuemu::call("ext.quant_by_channel", dst, src, scale, offset, config.channels(scales), config.count(count), argument);     \
    }
NPUEMU_QUANT((), nullptr)
NPUEMU_QUANT((NPUEMU_SCRATCH,), tmp)

#define NPUEMU_PROGRESSION(Name) \
    template <class T>           \
    void Name(const LocalTensor<T>& dst, npuemu::Given<T> first, npuemu::Given<T> step, int32_t count) { npuemu::call("ext.arange", dst, first, step, count); }
NPUEMU_PROGRESSION(Arange)
NPUEMU_PROGRESSION(ArithProgression)

#define NPUEMU_BROADCAST(Name)                                                                                          \
    template <class T, int32_t dim, int32_t axis, bool isReuseSource = false, class... Scratch>                         \
    void Name(NPUEMU_ONE_SOURCE, const uint32_t dstShape[], const uint32_t srcShape[], const Scratch&... tmp) {         \
        static_assert(0 <= axis && axis < dim && sizeof...(tmp) <= 1, "the axis is one of the dimensions");             \
        npuemu::call("library:broadcast", dst, src, npuemu::list(dstShape, dim), npuemu::list(srcShape, dim), axis, tmp...); \
    }
NPUEMU_BROADCAST(Broadcast)
NPUEMU_BROADCAST(BroadCast)

}  // namespace AscendC
