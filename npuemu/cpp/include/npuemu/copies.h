// DataCopy, DataCopyPad and atomic stores. No constructor has a default argument: bare braces go by their length.
#pragma once

namespace AscendC {

struct DataCopyParams {
    uint16_t blockCount = 1, blockLen = 0;
    union { uint16_t srcStride = 0, srcGap; };
    union { uint16_t dstStride = 0, dstGap; };
    NPUEMU_PLAIN_STRUCT(DataCopyParams, blockCount, blockLen, srcStride, dstStride)
};

struct DataCopyExtParams {
    uint16_t blockCount = 1;
    uint32_t blockLen = 0, srcStride = 0, dstStride = 0, rsv = 0;
    NPUEMU_PLAIN_STRUCT(DataCopyExtParams, blockCount, blockLen, srcStride, dstStride, rsv)
};

struct DataCopyPadParams {
    bool isPad = false;
    uint8_t leftPadding = 0, rightPadding = 0;
    uint64_t paddingValue = 0;
    NPUEMU_PLAIN_STRUCT(DataCopyPadParams, isPad, leftPadding, rightPadding, paddingValue)
};

template <class T>
struct DataCopyPadExtParams {
    bool isPad = false;
    uint8_t leftPadding = 0, rightPadding = 0;
    T paddingValue = 0;
    static constexpr npuemu::Element<T> dtype{};
    DataCopyPadExtParams() = default;
    NPUEMU_CONSTRUCTOR(DataCopyPadExtParams, isPad, leftPadding, rightPadding, paddingValue)
    NPUEMU_FIELDS("DataCopyPadExtParams", dtype, isPad, leftPadding, rightPadding, paddingValue)
};

struct Nd2NzParams {
    uint16_t ndNum = 0, nValue = 0, dValue = 0, srcNdMatrixStride = 0, srcDValue = 0, dstNzC0Stride = 0, dstNzNStride = 0,
             dstNzMatrixStride = 0;
    NPUEMU_PLAIN_STRUCT(Nd2NzParams, ndNum, nValue, dValue, srcNdMatrixStride, srcDValue, dstNzC0Stride, dstNzNStride, dstNzMatrixStride)
};

struct Nz2NdParamsFull {
    uint16_t ndNum = 1, nValue = 0, dValue = 0, srcNdMatrixStride = 1, srcNStride = 0, dstDStride = 0, dstNdMatrixStride = 1;
    NPUEMU_PLAIN_STRUCT(Nz2NdParamsFull, ndNum, nValue, dValue, srcNdMatrixStride, srcNStride, dstDStride, dstNdMatrixStride)
};

struct DataCopyCO12DstParams {
    uint16_t nSize = 0, mSize = 0;
    uint32_t dstStride = 0;
    uint16_t srcStride = 0;
    QuantMode_t quantPre = NoQuant;
    uint8_t reluPre = 0;
    bool channelSplit = false, nz2ndEn = false;
    uint8_t sid = 0, unitFlag = 0, clipReluPre = 0, eltWiseOp = 0;
    DataCopyCO12DstParams() = default;
    NPUEMU_CONSTRUCTOR(DataCopyCO12DstParams, nSize, mSize, dstStride, srcStride, quantPre, reluPre, channelSplit, nz2ndEn)
    NPUEMU_FIELDS("DataCopyCO12DstParams", nSize, mSize, dstStride, srcStride, quantPre, reluPre, channelSplit, nz2ndEn, sid,
                  unitFlag, clipReluPre, eltWiseOp)
};

struct SliceInfo {
    uint32_t startIndex = 0, endIndex = ONE_BLK_SIZE - 1, stride = 0, burstLen = ONE_BLK_SIZE, shapeValue = 0;
    NPUEMU_CONSTRUCTOR(SliceInfo, startIndex, endIndex, stride, burstLen)
    NPUEMU_PLAIN_STRUCT(SliceInfo, startIndex, endIndex, stride, burstLen, shapeValue)
};

#define NPUEMU_COPY(Name, op, Target, Source, Params) \
    template <class T, class U = T>                   \
    void Name(const Target<T>& dst, const Source<U>& src, const Params& params) { npuemu::call(op, dst, src, params); }
#define NPUEMU_LINEAR_COPY(Target, Source)                                                                         \
    NPUEMU_COPY(DataCopy, "data_copy", Target, Source, uint32_t)                                                   \
    NPUEMU_COPY(DataCopy, "data_copy", Target, Source, DataCopyParams)                                             \
    template <class T>                                                                                             \
    void DataCopy(const Target<T>& dst, const Source<T>& src, const SliceInfo dstSlices[], const SliceInfo srcSlices[], \
                  uint32_t dims = 1) {                                                                             \
        npuemu::call("data_copy", dst, src, npuemu::list(dstSlices, dims), npuemu::list(srcSlices, dims), dims);   \
    }
NPUEMU_LINEAR_COPY(LocalTensor, GlobalTensor)
NPUEMU_LINEAR_COPY(GlobalTensor, LocalTensor)
NPUEMU_LINEAR_COPY(LocalTensor, LocalTensor)
NPUEMU_COPY(DataCopy, "data_copy", LocalTensor, GlobalTensor, Nd2NzParams)
NPUEMU_COPY(DataCopy, "data_copy", LocalTensor, LocalTensor, Nd2NzParams)
NPUEMU_COPY(DataCopy, "data_copy", GlobalTensor, LocalTensor, Nz2NdParamsFull)
NPUEMU_COPY(DataCopy, "data_copy", GlobalTensor, LocalTensor, DataCopyCO12DstParams)
NPUEMU_COPY(DataCopy, "data_copy", LocalTensor, LocalTensor, DataCopyCO12DstParams)
NPUEMU_COPY(DataCopyPad, "data_copy_pad", GlobalTensor, LocalTensor, DataCopyExtParams)
NPUEMU_COPY(DataCopyPad, "data_copy_pad", GlobalTensor, LocalTensor, DataCopyParams)

#define NPUEMU_PADDED_COPY(Source, Params, More)                                                                      \
    template <class T>                                                                                                \
    void DataCopyPad(const LocalTensor<T>& dst, const Source<T>& src, const Params& params, const More& more) {       \
        npuemu::call("data_copy_pad", dst, src, params, more);                                                        \
    }
NPUEMU_PADDED_COPY(GlobalTensor, DataCopyExtParams, DataCopyPadExtParams<T>)
NPUEMU_PADDED_COPY(GlobalTensor, DataCopyParams, DataCopyPadParams)
NPUEMU_PADDED_COPY(LocalTensor, DataCopyExtParams, Nd2NzParams)
NPUEMU_PADDED_COPY(LocalTensor, DataCopyParams, Nd2NzParams)

template <class T, TPosition position = TPosition::MAX>
void SetPadValue(T value) { npuemu::call("set_pad_value", npuemu::typed(value), position); }

template <class T> void SetAtomicAdd() { npuemu::call("set_atomic_add", npuemu::dtype<T>); }
template <class T> void SetAtomicMax() { npuemu::call("set_atomic_max", npuemu::dtype<T>); }
template <class T> void SetAtomicMin() { npuemu::call("set_atomic_min", npuemu::dtype<T>); }
template <class T> void SetAtomicType() { npuemu::call("set_atomic_type", npuemu::dtype<T>); }
inline void SetAtomicNone() { npuemu::call("set_atomic_none"); }
inline void DisableDmaAtomic() { SetAtomicNone(); }

}  // namespace AscendC
