// The Matmul object. matmul.py holds the little that differs from asc.adv.Matmul.
#pragma once
#include "kernel_operator.h"
#include "npuemu/matmul_callbacks.h"
#include "npuemu/matmul_config.h"

namespace AscendC {

struct MatrixOffset {
    int32_t offset, row, col, height, width;
};

}  // namespace AscendC

namespace npuemu {

template <class Type>
struct MatrixType {
    void npuemu_put() const {
        // A vector or a scalar is a matrix of one row, stored as any other.
        constexpr bool is_row = Type::format == CubeFormat::VECTOR || Type::format == CubeFormat::SCALAR;
        put(made("adv.MatmulType", Type::pos, is_row ? CubeFormat::ND : Type::format, dtype<typename Type::T>, Type::isTrans, Type::layout));
    }
};

// `isDirect`: the cube core that makes the calls does the work. Otherwise it serves vector cores, if the launch has any.
template <class A, class B, class C, class Bias, const auto& config, class Callbacks, bool isDirect>
class MatmulObject {
    template <class T> using G = AscendC::GlobalTensor<T>;
    template <class T> using L = AscendC::LocalTensor<T>;
    using Result = typename C::T;

public:
    static constexpr bool npuemu_calls_back = Callbacks::npuemu_is_used;

    void Init(const TCubeTiling* tiling, AscendC::TPipe* = nullptr) {
        tiling ? call(".start", self(), raw(*tiling)) : call(".start", self(), nullptr);
    }
    void SetSubBlockIdx(uint8_t) {}  // it tells a cube core whose request it serves, which the kernel language knows

    void SetOrgShape(int m, int n, int k) { call(".set_org_shape", self(), m, n, k); }
    void SetOrgShape(int m, int n, int ka, int kb, int kc = 0) { call(".set_org_shape", self(), m, n, ka, kb, kc); }
    void SetSingleShape(int m, int n, int k) { call(".set_single_shape", self(), m, n, k); }
    void SetTail(int m = -1, int n = -1, int k = -1) { call(".set_tail", self(), m, n, k); }
    void SetBatchNum(int32_t batchA, int32_t batchB) { call(".set_batch_num", self(), batchA, batchB); }
    void SetHF32(bool isOn = false, int32_t transMode = 0) { call(".set_hf32", self(), isOn, transMode); }

    void SetTensorA(const G<typename A::T>& a, bool isTranspose = false) { call(".set_tensor_a", self(), a, isTranspose); }
    void SetTensorA(const L<typename A::T>& a, bool isTranspose = false) { call(".set_tensor_a", self(), a, isTranspose); }
    void SetTensorA(typename A::T scalar) { call(".set_tensor_a", self(), scalar); }
    void SetTensorB(const G<typename B::T>& b, bool isTranspose = false) { call(".set_tensor_b", self(), b, isTranspose); }
    void SetTensorB(const L<typename B::T>& b, bool isTranspose = false) { call(".set_tensor_b", self(), b, isTranspose); }
    void SetTensorB(typename B::T scalar) { call(".set_tensor_b", self(), scalar); }
    void SetBias(const G<typename Bias::T>& bias) { call(".set_bias", self(), bias); }
    void SetBias(const L<typename Bias::T>& bias) { call(".set_bias", self(), bias); }
    void DisableBias() { call(".disable_bias", self()); }
    void ClearBias() { DisableBias(); }
    void SetQuantScalar(uint64_t word) { call(".set_quant_scalar", self(), word); }
    void SetQuantVector(const G<uint64_t>& words) { call(".set_quant_vector", self(), words); }
    void SetSparseIndex(const G<uint8_t>& index) { call(".set_sparse_index", self(), index); }
    template <class T> void SetWorkspace(const G<T>& area) { call(".set_workspace", self(), area); }
    template <class T> void SetWorkspace(const T* area, int size) { call(".set_workspace", self(), area, size); }
    void SetUserDefInfo(uint64_t tilingPtr) { call(".set_user_word", self(), tilingPtr); }
    template <class T>
    void SetSelfDefineData(const T& dataPtr) {
        if constexpr (std::is_scalar_v<T>) call(".set_self_define_data", self(), (uint64_t)dataPtr);
        else if (npuemu_calls_back) unsupported("SetSelfDefineData of a struct, which Atlas A2 lacks");
    }

    template <bool sync = true> bool Iterate(bool enPartialSum = false) { return ask_calling_back(".step", self(), enPartialSum, sync); }
    template <bool sync = true, class T>
    bool Iterate(bool enPartialSum, const L<T>& sums) { return ask_calling_back(".step", self(), enPartialSum, sync, sums); }
    template <bool sync = true>
    void GetTensorC(const L<Result>& c, uint8_t enAtomic = 0, bool enSequentialWrite = false) { work(".get_tensor_c", self(), c, enAtomic, enSequentialWrite, sync); }
    template <bool sync = true>
    void GetTensorC(const G<Result>& c, uint8_t enAtomic = 0, bool enSequentialWrite = false) { work(".get_tensor_c", self(), c, enAtomic, enSequentialWrite, sync); }
    template <bool sync = true>
    void GetTensorC(const G<Result>& c, const L<Result>& copy, uint8_t enAtomic = 0, bool enSequentialWrite = false) {
        work(".get_tensor_c", self(), c, enAtomic, enSequentialWrite, sync, copy);
    }
    template <bool sync = true>
    G<Result> GetTensorC(uint8_t enAtomic = 0, bool enSequentialWrite = false) { return parked(made(".get_tensor_c", self(), enAtomic, enSequentialWrite, sync)); }
    void AsyncGetTensorC(const L<Result>& c) { call(".async_get_tensor_c", self(), c); }
    void WaitGetTensorC() { call(".wait_get_tensor_c", self()); }
    AscendC::MatrixOffset GetOffsetC() { return ask<AscendC::MatrixOffset>(".packed_offset", self()); }

    template <bool sync = true>
    void IterateAll(const G<Result>& c, uint8_t enAtomic = 0, bool enSequentialWrite = false, bool waitIterateAll = false, bool fakeMsg = false) {
        work(".iterate_all", self(), c, enAtomic, sync, enSequentialWrite, waitIterateAll, fakeMsg);
    }
    template <bool sync = true> void IterateAll(const L<Result>& c, uint8_t enAtomic = 0) { work(".iterate_all", self(), c, enAtomic, sync); }
    void WaitIterateAll() { call(".wait_iterate_all", self()); }

    template <bool sync = true, bool waitIterateBatch = false, class Tensor, bool direct = isDirect, std::enable_if_t<!direct, int> = 0>
    void IterateBatch(const Tensor& c, uint32_t batchA, uint32_t batchB, bool enSequentialWrite, uint32_t strideA = 0, uint32_t strideB = 0,
                      uint32_t strideC = 0, bool enPartialSum = false, uint8_t enAtomic = 0) {
        call(".iterate_batch", self(), c, batchA, batchB, enSequentialWrite, strideA, strideB, strideC, enPartialSum, enAtomic, sync, waitIterateBatch);
    }
    template <class Tensor, bool direct = isDirect, std::enable_if_t<direct, int> = 0>
    void IterateBatch(const Tensor& c, bool enPartialSum, uint8_t enAtomic, bool enSequentialWrite, uint32_t strideA = 0, uint32_t strideB = 0,
                      uint32_t strideC = 0) {
        call(".iterate_batch", self(), c, enPartialSum, enAtomic, enSequentialWrite, strideA, strideB, strideC);
    }
    template <bool sync = true, bool waitIterateBatch = false>
    void IterateNBatch(uint32_t loops, uint32_t batchA, uint32_t batchB, bool enSequentialWrite, uint32_t strideA = 0, uint32_t strideB = 0,
                       uint32_t strideC = 0) {
        call(".iterate_n_batch", self(), loops, batchA, batchB, enSequentialWrite, strideA, strideB, strideC, sync, waitIterateBatch);
    }
    template <bool sync = true>
    void GetBatchTensorC(const L<Result>& c, uint32_t batchA, uint32_t batchB, bool enSequentialWrite = false) {
        call(".get_batch_tensor_c", self(), c, batchA, batchB, enSequentialWrite, sync);
    }
    template <bool sync = true>
    G<Result> GetBatchTensorC(uint32_t batchA, uint32_t batchB, bool enSequentialWrite = false) {
        return parked(made(".get_batch_tensor_c", self(), batchA, batchB, enSequentialWrite, sync));
    }
    void WaitIterateBatch() { call(".wait_iterate_batch", self()); }
    void End() { call(".end", self()); }

    // The Python object is made at first use, which is on a core.
    Object self() {
        if (object_) return object_;
        if (A::ibShare && B::ibShare) unsupported("a Matmul whose A and B both have ibShare");
        constexpr MatrixType<A> a; constexpr MatrixType<B> b; constexpr MatrixType<C> c; constexpr MatrixType<Bias> bias;
        if constexpr (std::is_same_v<std::decay_t<decltype(config)>, MatmulApiStaticTiling>) {
            auto fields = bytes(&config, offsetof(MatmulApiStaticTiling, cfg));
            object_ = keep("matmul:Matmul", a, b, c, bias, config.cfg, isDirect, fields, config.npuemuL1Size);
        } else object_ = keep("matmul:Matmul", a, b, c, bias, config, isDirect);
        if constexpr (npuemu_calls_back) Callbacks::npuemu_set(object_);
        return object_;
    }

private:
    template <class... Given>
    static void work(const char* op, const Given&... arguments) {
        if constexpr (npuemu_calls_back) ask_calling_back(op, arguments...);
        else call(op, arguments...);
    }
    template <class Tensor>
    static G<Result> parked(const Tensor& tensor) {
        G<Result> result;
        result.SetGlobalBuffer(ask<Result*>(".get_phy_addr", tensor));
        return result;
    }
    Object object_;
};

inline void start_matmuls(Object) {}
template <class Matmul, class... Rest>
void start_matmuls(Object first, Matmul& matmul, const TCubeTiling* tiling, Rest&&... rest) {
    call(".join", matmul.self(), first), matmul.Init(tiling), start_matmuls(first, rest...);
}

template <class T, class = void> inline constexpr bool calls_back = false;
template <class T> inline constexpr bool calls_back<T, std::enable_if_t<T::npuemu_calls_back>> = true;

// A cube core that serves vector cores never returns from this.
template <class Matmul, class... Rest>
void register_matmuls(AscendC::TPipe* pipe, const void* workspace, Matmul& first, Rest&&... rest) {
    static_assert(sizeof...(Rest) <= 7, "REGIST_MATMUL_OBJ takes at most four objects");
    auto space = static_cast<const uint8_t*>(workspace);
    if constexpr ((calls_back<Matmul> || ... || calls_back<std::decay_t<Rest>>)) ask_calling_back(".register_and_serve", first.self(), *pipe, space);
    else call(".register", first.self(), *pipe, space);
    if constexpr (sizeof...(Rest) > 0) start_matmuls(first.self(), first, rest...);
}

}  // namespace npuemu

#define REGIST_MATMUL_OBJ(...) ::npuemu::register_matmuls(__VA_ARGS__)
#define REGIST_MATMUL_OBJ_STATIC REGIST_MATMUL_OBJ

namespace AscendC {

template <class A, class B, class C, class Bias = C, const auto& config = CFG_NORM, class Callbacks = MatmulCallBackFunc<>>
class MatmulImpl : public npuemu::MatmulObject<A, B, C, Bias, config, Callbacks, true> {};

#ifdef ASCENDC_CUBE_ONLY
template <class A, class B, class C, class Bias = C, const auto& config = CFG_NORM, class Callbacks = MatmulCallBackFunc<>>
using Matmul = MatmulImpl<A, B, C, Bias, config, Callbacks>;
#else
template <class A, class B, class C, class Bias = C, const auto& config = CFG_NORM, class Callbacks = MatmulCallBackFunc<>>
class Matmul : public npuemu::MatmulObject<A, B, C, Bias, config, Callbacks, false> {};
#endif

}  // namespace AscendC

namespace matmul = AscendC;
