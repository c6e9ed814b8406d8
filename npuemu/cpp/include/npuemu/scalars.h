// Arithmetic on scalars, type traits, and the less common constants.
#pragma once
#include <tuple>

namespace AscendC {

inline constexpr int32_t ONE_BYTE_BIT_SIZE = 8, BYTE_PER_FRACTAL = 512, CUBE_MAX_SIZE = 256, DEFAULT_BLOCK_SIZE = 256, B8_DATA_NUM_PER_BLOCK = 32,
                         B16_DATA_NUM_PER_BLOCK = 16, B32_DATA_NUM_PER_BLOCK = 8, B16_DATA_NUM_PER_REPEAT = 128, B32_DATA_NUM_PER_REPEAT = 64,
                         ONE_REPEAT_FLOAT_SIZE = 64, ONE_REPEAT_HALF_SIZE = 128, HALF_DEFAULT_REPEAT_STRIDE = 4;
inline constexpr uint64_t FULL_MASK = ~0ull;
#if __NPU_ARCH__ == 2201  // they size arrays, so they are the architecture's, whatever the chip file says
inline constexpr uint32_t TOTAL_UB_SIZE = 192 * 1024, TOTAL_L1_SIZE = 512 * 1024 - 128, TOTAL_L0C_SIZE = 128 * 1024;
#endif

constexpr uint32_t DivCeil(uint32_t a, uint32_t b) { return (a + b - 1) / b; }
constexpr uint32_t Ceil(uint32_t a, uint32_t b) { return DivCeil(a, b); }
constexpr uint32_t ConstCeil(uint32_t a, uint32_t b) { return DivCeil(a, b); }
constexpr uint32_t AlignUp(uint32_t a, uint32_t b) { return DivCeil(a, b) * b; }
constexpr int32_t CeilDivision(int32_t a, int32_t b) { return b ? (a + b - 1) / b : 0; }

template <class T, class U> struct IsSameType : std::is_same<T, U> {};
template <class T, class... Types> constexpr bool SupportType() { return (std::is_same_v<T, Types> || ...); }
template <class T> using PrimT = T;

namespace Std {
using std::bool_constant, std::conditional, std::conditional_t, std::enable_if, std::enable_if_t, std::false_type, std::integral_constant,
    std::true_type, std::is_array, std::is_array_v, std::is_base_of, std::is_base_of_v, std::is_const, std::is_const_v, std::is_convertible,
    std::is_convertible_v, std::is_integral, std::is_integral_v, std::is_pointer, std::is_pointer_v, std::is_reference, std::is_reference_v,
    std::is_same, std::is_same_v, std::is_void, std::is_void_v, std::remove_const, std::remove_const_t, std::remove_cv, std::remove_cv_t,
    std::remove_pointer, std::remove_pointer_t, std::remove_reference, std::remove_reference_t, std::get, std::index_sequence,
    std::make_index_sequence, std::make_tuple, std::tuple, std::tuple_element, std::tuple_size, std::tuple_size_v;
template <class T, class U> constexpr T min(T a, U b) { return b < a ? b : a; }
template <class T, class U> constexpr T max(T a, U b) { return a < b ? b : a; }
template <class T, class U> constexpr auto ceil_div(T a, U b) { return (a + b - 1) / b; }
template <class T, class U> constexpr auto ceil_division(T a, U b) { return ceil_div(a, b); }
template <class T, class U> constexpr auto ceil_align(T a, U b) { return ceil_div(a, b) * b; }
}  // namespace Std

template <class T> constexpr float ToFloat(T value) { return static_cast<float>(value); }
constexpr bfloat16_t ToBfloat16(float value) { return value; }
constexpr float Cast(bfloat16_t value) { return value; }
constexpr bfloat16_t Cast(float value) { return value; }

template <class From, class To, RoundMode mode>
To ScalarCast(From value) { return npuemu::ask<To>("scalar_cast", value, npuemu::dtype<To>, mode); }
template <class From, class To, RoundMode mode> To Cast(From value) { return ScalarCast<From, To, mode>(value); }
template <int bit> int64_t ScalarGetCountOfValue(uint64_t word) { return npuemu::ask<int64_t>("scalar_get_count_of_value", word, bit); }
template <int bit> int64_t GetBitCount(uint64_t word) { return ScalarGetCountOfValue<bit>(word); }
template <int bit> int64_t ScalarGetSFFValue(uint64_t word) { return npuemu::ask<int64_t>("scalar_get_sff_value", word, bit); }
template <int bit> int64_t GetSFFValue(uint64_t word) { return ScalarGetSFFValue<bit>(word); }
inline int64_t ScalarCountLeadingZero(uint64_t word) { return npuemu::ask<int64_t>("scalar_count_leading_zero", word); }
inline int64_t CountLeadingZero(uint64_t word) { return ScalarCountLeadingZero(word); }
inline int64_t CountBitsCntSameAsSignBit(int64_t word) { return npuemu::ask<int64_t>("count_bits_cnt_same_as_sign_bit", word); }

constexpr int16_t GetDataBlockSizeInBytes() { return ONE_BLK_SIZE; }
inline void GetArchVersion(uint32_t& version) { version = npuemu::ask<uint32_t>("library:arch_version"); }

}  // namespace AscendC
