// The less common ways to reach memory: uncached scalars, fills, the free UB, and lists of tensors.
#pragma once

namespace AscendC {

NPUEMU_ENUM(AtomicDtype, "AtomicDtype", ATOMIC_NONE, ATOMIC_F32, ATOMIC_F16, ATOMIC_S16, ATOMIC_S32, ATOMIC_S8, ATOMIC_BF16)
NPUEMU_ENUM(AtomicOp, "AtomicOp", ATOMIC_SUM)
NPUEMU_ENUM(BlockMode, "BlockMode", BLOCK_MODE_NORMAL, BLOCK_MODE_MATRIX, BLOCK_MODE_VECTOR, BLOCK_MODE_SMALL_CHANNEL, BLOCK_MODE_DEPTHWISE)
NPUEMU_ENUM(DeqScale, "DeqScale", DEQ_NONE, DEQ, VDEQ, DEQ8, VDEQ8, DEQ16, VDEQ16)
NPUEMU_PLAIN_ENUM(pad_t, "pad_t", PAD_NONE, PAD_MODE1, PAD_MODE2, PAD_MODE3, PAD_MODE4, PAD_MODE5, PAD_MODE6, PAD_MODE7, PAD_MODE8)

struct DataCopyEnhancedParams {
    BlockMode blockMode = BlockMode::BLOCK_MODE_NORMAL;
    DeqScale deqScale = DeqScale::DEQ_NONE;
    uint64_t deqValue = 0;
    uint8_t sidStoreMode = 0;
    bool isRelu = false;
    pad_t padMode = PAD_NONE;
    uint64_t padValue = 0;
    DataCopyEnhancedParams() = default;
    NPUEMU_CONSTRUCTOR(DataCopyEnhancedParams, blockMode, deqScale, deqValue, sidStoreMode, isRelu, padMode, padValue)
    void npuemu_put() const { npuemu::put(npuemu::made("DataCopyEnhancedParams", blockMode, deqScale, deqValue, sidStoreMode, isRelu, padMode, padValue)); }
};
template <class Target, class Source>
void DataCopy(const Target& dst, const Source& src, const DataCopyParams& params, const DataCopyEnhancedParams& enhanced) {
    npuemu::call("data_copy", dst, src, params, enhanced);
}

template <class T> std::remove_cv_t<T> ReadGmByPassDCache(__gm__ T* address) {
    return npuemu::ask<std::remove_cv_t<T>>("ext.read_gm_bypass_dcache", const_cast<std::remove_cv_t<T>*>(address));
}
template <class T> void WriteGmByPassDCache(__gm__ T* address, npuemu::Given<T> value) { npuemu::call("ext.write_gm_bypass_dcache", address, value); }

template <class T> void Fill(const GlobalTensor<T>& dst, uint64_t count, npuemu::Given<T> value) { npuemu::call("ext.fill_global", dst, count, value); }
template <class T> void InitGlobalMemory(const GlobalTensor<T>& dst, uint64_t count, npuemu::Given<T> value) { Fill(dst, count, value); }
template <class T> void InitOutput(const GlobalTensor<T>& dst, uint32_t count, npuemu::Given<T> value = 0) { Fill(dst, count, value); }

template <class T, TPosition position>
bool PopStackBuffer(LocalTensor<T>& tensor) { return tensor = LocalTensor<T>(npuemu::keep("library:pop_stack_buffer", npuemu::dtype<T>, position)), true; }

template <AtomicDtype type, AtomicOp op> void SetStoreAtomicConfig() { npuemu::call("set_store_atomic_config", type, op); }
inline void GetStoreAtomicConfig(uint16_t& type, uint16_t& op) {
    uint32_t both = npuemu::ask<uint32_t>("library:store_atomic_config");
    type = both >> 16, op = both;
}

template <uint32_t index> void SetHcclContext(GM_ADDR context) { npuemu::call("set_hccl_context", index, context); }
template <uint32_t index> GM_ADDR GetHcclContext() { return npuemu::ask<GM_ADDR>("get_hccl_context", index); }

template <TPosition position, int32_t depth = 1, auto mask = 0>
struct TSCM : npuemu::Queue {
    constexpr TSCM() : Queue([] { return npuemu::keep("TQueBind", position, TPosition::TSCM, depth, static_cast<bool>(mask)); }) {}
};
template <class T, bool setRelu = false>
void SetFixPipeConfig(const LocalTensor<T>& quantPre, bool isUnitFlag = false) {
    if (setRelu) npuemu::unsupported("SetFixPipeConfig with setRelu, which the vendor reserves");
    npuemu::call("ext.set_fix_pipe_config", quantPre, isUnitFlag);
}
template <class T>  // the first tensor is reserved
void SetFixPipeConfig(const LocalTensor<T>&, const LocalTensor<T>& quantPre, bool isUnitFlag = false) { SetFixPipeConfig(quantPre, isUnitFlag); }
// A DataCopy out of L0C moves one matrix, for which the strides do not matter.
inline void SetFixpipeNz2ndFlag(uint16_t ndNum, uint16_t, uint16_t) {
    if (ndNum != 1) npuemu::unsupported("SetFixpipeNz2ndFlag with an ndNum other than 1; use Fixpipe");
}

template <class T>
class TensorDesc {
public:
    void SetShapeAddr(uint64_t* sides) { sides_ = sides, npuemu::call(".set_shape_addr", object_, 0); }
    uint64_t GetDim() const { return npuemu::ask<uint64_t>(".get_dim", object_); }
    uint64_t GetIndex() const { return npuemu::ask<uint64_t>(".get_index", object_); }
    uint64_t GetShape(uint32_t axis) const { return npuemu::ask<uint64_t>(".get_shape", object_, axis); }
    T* GetDataPtr() const { return data_; }
    // As in the kernel language, its size is its length in bytes.
    GlobalTensor<T> GetDataObj() const {
        GlobalTensor<T> tensor;
        uint64_t size = sizeof(T);
        for (uint64_t axis = 0, rank = GetDim(); axis < rank; ++axis) size *= sides_[axis];
        return tensor.SetGlobalBuffer(data_, size), tensor;
    }

private:
    friend class ListTensorDesc;
    npuemu::Object object_ = npuemu::keep("TensorDesc", npuemu::dtype<T>);
    uint64_t* sides_ = nullptr;
    T* data_ = nullptr;
};

class ListTensorDesc {
public:
    ListTensorDesc() = default;
    ListTensorDesc(__gm__ void* table, uint32_t length = ~0u, uint32_t count = ~0u) { Init(table, length, count); }
    void Init(__gm__ void* table, uint32_t length = ~0u, uint32_t count = ~0u) {
        object_ = npuemu::keep("ListTensorDesc", static_cast<uint8_t*>(table), length, count);
    }
    uint32_t GetSize() const { return npuemu::ask<uint32_t>(".get_size", object_); }
    template <class T> T* GetDataPtr(uint32_t index) const { return reinterpret_cast<T*>(npuemu::ask<uint64_t>("library:listed_pointer", object_, index)); }
    template <class T>
    void GetDesc(TensorDesc<T>& desc, uint32_t index) const {
        desc.data_ = reinterpret_cast<T*>(npuemu::ask<uint64_t>("library:listed_pointer", object_, index, desc.object_));
        for (uint64_t axis = 0, rank = desc.GetDim(); axis < rank; ++axis) desc.sides_[axis] = desc.GetShape(axis);
    }

private:
    npuemu::Object object_;
};

}  // namespace AscendC
