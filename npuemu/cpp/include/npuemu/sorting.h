// Sorting scores with their indices, as records of 8 bytes.
#pragma once

namespace AscendC {

inline constexpr int32_t MRG_SORT_ELEMENT_LEN = 4;

template <class T>
struct MrgSortSrcList {
    LocalTensor<T> src1, src2, src3, src4;
    MrgSortSrcList() = default;
    MrgSortSrcList(const LocalTensor<T>& a, const LocalTensor<T>& b, const LocalTensor<T>& c, const LocalTensor<T>& d)
        : src1(a), src2(b), src3(c), src4(d) {}
    void npuemu_put() const { npuemu::put(npuemu::made("MrgSortSrcList", npuemu::dtype<T>, src1, src2, src3, src4)); }
};

struct MrgSort4Info {
    uint16_t elementLengths[MRG_SORT_ELEMENT_LEN] = {};
    bool ifExhaustedSuspension = false;
    uint16_t validBit = 0;
    uint8_t repeatTimes = 1;
    MrgSort4Info() = default;
    MrgSort4Info(const uint16_t lengths[], bool suspends, uint16_t valid, uint16_t repeats)
        : elementLengths{lengths[0], lengths[1], lengths[2], lengths[3]}, ifExhaustedSuspension(suspends), validBit(valid), repeatTimes(repeats) {}
    NPUEMU_FIELDS("MrgSort4Info", elementLengths, ifExhaustedSuspension, validBit, repeatTimes)
};

template <class T>
void Sort32(const LocalTensor<T>& dst, const LocalTensor<T>& scores, const LocalTensor<uint32_t>& indices, int32_t repeatTime) {
    npuemu::call("sort32", dst, scores, indices, repeatTime);
}
template <class T, bool isFullSort>
void Sort(const LocalTensor<T>& dst, const LocalTensor<T>& scores, const LocalTensor<uint32_t>& indices, const LocalTensor<T>& tmp, int32_t repeatTime) {
    npuemu::call("sort", dst, scores, indices, tmp, repeatTime, isFullSort);
}

inline void GetMrgSortResult(uint16_t& first, uint16_t& second, uint16_t& third, uint16_t& fourth) {
    struct Taken { uint16_t from[MRG_SORT_ELEMENT_LEN]; };
    Taken taken = npuemu::ask<Taken>("blocks:merged_counts");
    first = taken.from[0], second = taken.from[1], third = taken.from[2], fourth = taken.from[3];
}
template <class T>
void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& lists, const MrgSort4Info& params) { npuemu::call("mrg_sort", dst, lists, params); }
template <class T, bool isExhaustedSuspension = false>
void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& lists, const uint16_t lengths[4], uint32_t sortedNum[4], uint16_t validBit,
             int32_t repeatTime) {
    MrgSort(dst, lists, MrgSort4Info(lengths, isExhaustedSuspension, validBit, repeatTime));
    if (!isExhaustedSuspension) return;
    uint16_t taken[MRG_SORT_ELEMENT_LEN];
    GetMrgSortResult(taken[0], taken[1], taken[2], taken[3]);
    for (int i = 0; i < MRG_SORT_ELEMENT_LEN; ++i) sortedNum[i] = taken[i];
}

template <class T>
void Concat(LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& tmp, int32_t repeatTime) {
    dst = LocalTensor<T>(npuemu::keep("blocks:concatenated", src, tmp, repeatTime));
}
template <class T>
void Extract(const LocalTensor<T>& scores, const LocalTensor<uint32_t>& indices, const LocalTensor<T>& records, int32_t repeatTime) {
    npuemu::call("adv.extract", scores, indices, records, repeatTime);
}
template <class T> uint32_t GetSortLen(uint32_t count) { return npuemu::ask<uint32_t>("get_sort_len", count, npuemu::kw("dtype", npuemu::dtype<T>)); }
template <class T> uint32_t GetSortOffset(uint32_t index) { return npuemu::ask<uint32_t>("get_sort_offset", index, npuemu::kw("dtype", npuemu::dtype<T>)); }

// These belong to older chips, and the kernel language says so.
template <class T>
void MrgSort4(const LocalTensor<T>& dst, const MrgSortSrcList<T>& lists, const MrgSort4Info& params) { npuemu::call("mrg_sort4", dst, lists, params); }
template <class T> void RpSort16(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t repeatTime) { npuemu::call("rp_sort16", dst, src, repeatTime); }
template <class T>
void ProposalConcat(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t repeatTime, int32_t mode) { npuemu::call("proposal_concat", dst, src, repeatTime, mode); }
template <class T>
void ProposalExtract(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t repeatTime, int32_t mode) { npuemu::call("proposal_extract", dst, src, repeatTime, mode); }

}  // namespace AscendC
