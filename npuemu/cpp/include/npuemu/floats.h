// half and bfloat16_t. Both round to nearest even, and arithmetic on them rounds after each step.
#pragma once
#include <cstdint>
#include <limits>
#include <type_traits>

namespace npuemu {

template <int Mantissa>
struct Float16 {
    uint16_t bits;

    Float16() = default;
    template <class T, std::enable_if_t<std::is_arithmetic_v<T> || std::is_enum_v<T>, int> = 0>
    constexpr Float16(T value) : bits(rounded(static_cast<double>(value))) {}
    template <int Other>
    constexpr explicit Float16(Float16<Other> value) : Float16(static_cast<float>(value)) {}

    static constexpr Float16 from_bits(uint16_t pattern) {
        Float16 value{};
        value.bits = pattern;
        return value;
    }

    constexpr operator float() const {
        if (Mantissa == 7) return __builtin_bit_cast(float, uint32_t{bits} << 16);
        uint32_t rest = bits & 0x7fff;
        float size = rest < 0x400 ? rest * 0x1p-24f
                                  : __builtin_bit_cast(float, (rest << 13) + (rest < INFINITE ? 112u << 23 : 224u << 23));
        return bits >> 15 ? -size : size;
    }

    constexpr Float16 operator-() const { return from_bits(bits ^ 0x8000); }
    template <class T> constexpr Float16& operator+=(T other) { return *this = *this + other; }
    template <class T> constexpr Float16& operator-=(T other) { return *this = *this - other; }
    template <class T> constexpr Float16& operator*=(T other) { return *this = *this * other; }
    template <class T> constexpr Float16& operator/=(T other) { return *this = *this / other; }
    constexpr Float16& operator++() { return *this += 1; }
    constexpr Float16& operator--() { return *this -= 1; }
    constexpr Float16 operator++(int) { Float16 old = *this; return ++*this, old; }
    constexpr Float16 operator--(int) { Float16 old = *this; return --*this, old; }

    static constexpr int BIAS = (1 << (14 - Mantissa)) - 1;
    static constexpr uint16_t INFINITE = 0x7fff >> Mantissa << Mantissa;

private:
    static constexpr uint16_t rounded(double value) {
        uint64_t wide = __builtin_bit_cast(uint64_t, value), digits = (wide & ((1ull << 52) - 1)) | 1ull << 52;
        uint16_t sign = wide >> 63 << 15;
        int exponent = static_cast<int>(wide >> 52 & 0x7ff) - 1023 + BIAS;
        if (value != value) return sign | INFINITE | 1 << (Mantissa - 1);
        if (exponent > 2 * BIAS) return sign | INFINITE;
        int dropped = 52 - Mantissa + (exponent < 1 ? 1 - exponent : 0);
        if (dropped > 54) return sign;
        uint64_t kept = (digits + (1ull << (dropped - 1)) - 1 + (digits >> dropped & 1)) >> dropped;
        return sign | ((exponent < 1 ? 0 : (exponent - 1) << Mantissa) + kept);  // a carry goes into the exponent
    }
};

template <class T> inline constexpr bool is_float16 = false;
template <int Mantissa> inline constexpr bool is_float16<Float16<Mantissa>> = true;

// With its own type or an integer the result is narrow, as in C. With a float it is a float.
template <class A, class B>
using Narrow = std::enable_if_t<(is_float16<A> && (std::is_same_v<A, B> || std::is_integral_v<B>)) ||
                                    (is_float16<B> && std::is_integral_v<A>),
                                std::conditional_t<is_float16<A>, A, B>>;
#define NPUEMU_NARROW_OPERATOR(op)                                     \
    template <class A, class B, class R = Narrow<A, B>>                \
    constexpr R operator op(A a, B b) {                                \
        return static_cast<double>(R(a)) op static_cast<double>(R(b)); \
    }
NPUEMU_NARROW_OPERATOR(+)
NPUEMU_NARROW_OPERATOR(-)
NPUEMU_NARROW_OPERATOR(*)
NPUEMU_NARROW_OPERATOR(/)
#undef NPUEMU_NARROW_OPERATOR

}  // namespace npuemu

using half = npuemu::Float16<10>;
using bfloat16_t = npuemu::Float16<7>;

template <int Mantissa>
struct std::numeric_limits<npuemu::Float16<Mantissa>> {
    using T = npuemu::Float16<Mantissa>;
    static constexpr bool is_specialized = true, is_signed = true, is_integer = false, has_infinity = true;
    static constexpr int digits = Mantissa + 1;
    static constexpr T min() { return T::from_bits(1 << Mantissa); }
    static constexpr T max() { return T::from_bits(T::INFINITE - 1); }
    static constexpr T lowest() { return -max(); }
    static constexpr T epsilon() { return T::from_bits((T::BIAS - Mantissa) << Mantissa); }
    static constexpr T denorm_min() { return T::from_bits(1); }
    static constexpr T infinity() { return T::from_bits(T::INFINITE); }
    static constexpr T quiet_NaN() { return T::from_bits(T::INFINITE | 1 << (Mantissa - 1)); }
};
