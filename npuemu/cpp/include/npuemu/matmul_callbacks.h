// A Matmul's callbacks, which the emulator has a cube core run in the middle of a call. callbacks.py says how.
#pragma once

namespace npuemu {

using Bytes = const AscendC::LocalTensor<int8_t>&;
using CopyOut = void (*)(const __gm__ void*, Bytes, const void*, uint64_t, uint64_t);
using CopyIn = void (*)(Bytes, const __gm__ void*, int, int, int, int, uint64_t, uint64_t);

}  // namespace npuemu

namespace AscendC {

struct DataCopyOutParams {
    uint8_t quantMode = 0;
    uint16_t cBurstNum = 0, burstLen = 0, srcStride = 0;
    uint32_t dstStride = 0;
    uint16_t oriNSize = 0;
    bool enUnitFlag = false;
    uint64_t quantScalar = 0;
    int curM = 0, curN = 0;
    uint64_t cbufWorkspaceAddr = 0;
};

template <npuemu::CopyOut copyOut = nullptr, npuemu::CopyIn copyA1 = nullptr, npuemu::CopyIn copyB1 = nullptr>
struct MatmulCallBackFunc {
    static constexpr bool npuemu_is_used = !std::is_same_v<MatmulCallBackFunc, MatmulCallBackFunc<>>;
    // Every core is a copy of one process, so a function has the same address on all.
    static void npuemu_set(npuemu::Object matmul) {
        using namespace npuemu;
        uintptr_t out = reinterpret_cast<uintptr_t>(copyOut), a = reinterpret_cast<uintptr_t>(copyA1), b = reinterpret_cast<uintptr_t>(copyB1);
        call("ext.set_matmul_callbacks", matmul, made("callbacks:copy_out", out), made("callbacks:copy_in", a), made("callbacks:copy_in", b));
    }
};

}  // namespace AscendC

namespace npuemu {

inline void run_callback() {
    struct Numbers {
        uint64_t function, gm, tilingPtr, dataPtr;
        alignas(8) bool isOut;
        alignas(8) int block[4];
        AscendC::DataCopyOutParams tile;
    } n = ask<Numbers>("callbacks:numbers");
    AscendC::LocalTensor<int8_t> local(keep("callbacks:tensor"));
    auto gm = reinterpret_cast<const void*>(n.gm);
    if (n.isOut) reinterpret_cast<CopyOut>(n.function)(gm, local, &n.tile, n.tilingPtr, n.dataPtr);
    else reinterpret_cast<CopyIn>(n.function)(local, gm, n.block[0], n.block[1], n.block[2], n.block[3], n.tilingPtr, n.dataPtr);
}

// As ask<bool>, for a call during which the emulator may want callbacks run.
template <class... A>
bool ask_calling_back(const char* op, const A&... arguments) {
    constexpr uint8_t CALL_BACK = 2;
    uint8_t answer = ask<uint8_t>(op, arguments...);
    for (; answer == CALL_BACK; answer = ask<uint8_t>("")) run_callback();
    return answer;
}

}  // namespace npuemu
