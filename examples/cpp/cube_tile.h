// One tile of C = A B on a cube core, by the basic instructions, and the same product on the host.
#pragma once
#include <vector>

#include "kernel_operator.h"

// A is M x K and B is K x N, both row-major, and every size is a multiple of 16.
template <uint16_t M, uint16_t K, uint16_t N>
__aicore__ inline void MultiplyTile(const AscendC::GlobalTensor<float>& c, const AscendC::GlobalTensor<half>& a,
                                    const AscendC::GlobalTensor<half>& b)
{
    using namespace AscendC;
    constexpr uint32_t SIDE = 16, FRACTAL = SIDE * SIDE;
    LocalMemAllocator<Hardware::L1> l1;
    LocalTensor<half> a1 = l1.Alloc<half, M * K>();
    LocalTensor<half> b1 = l1.Alloc<half, K * N>();
    LocalTensor<half> a2(TPosition::A2, 0, M * K);
    LocalTensor<half> b2(TPosition::B2, 0, K * N);
    LocalTensor<float> product(TPosition::CO1, 0, M * N);

    DataCopy(a1, a, Nd2NzParams{1, M, K, 0, K, M, 1, 0});
    DataCopy(b1, b, Nd2NzParams{1, K, N, 0, N, K, 1, 0});
    SetFlag<HardEvent::MTE2_MTE1>(EVENT_ID0);

    WaitFlag<HardEvent::MTE2_MTE1>(EVENT_ID0);
    for (uint32_t row = 0; row < M / SIDE; ++row) {
        LoadData(a2[row * SIDE * K], a1[row * FRACTAL], LoadData2DParams{0, K / SIDE, M / SIDE, 0, 0, false, 0});
    }
    for (uint32_t row = 0; row < K / SIDE; ++row) {
        LoadData(b2[row * SIDE * N], b1[row * FRACTAL], LoadData2DParams{0, N / SIDE, K / SIDE, 0, 0, true, 0});
    }
    SetFlag<HardEvent::MTE1_M>(EVENT_ID0);

    WaitFlag<HardEvent::MTE1_M>(EVENT_ID0);
    Mmad(product, a2, b2, MmadParams{M, N, K, 0, false, true});
    SetFlag<HardEvent::M_FIX>(EVENT_ID0);

    WaitFlag<HardEvent::M_FIX>(EVENT_ID0);
    Fixpipe(c, product, FixpipeParamsV220{N, M, M, N, false});
}

inline std::vector<float> Product(const std::vector<half>& a, const std::vector<half>& b, size_t k)
{
    size_t m = a.size() / k, n = b.size() / k;
    std::vector<float> left(a.begin(), a.end()), right(b.begin(), b.end()), c(m * n);
    for (size_t i = 0; i < m * n; ++i) {
        for (size_t j = 0; j < k; ++j) c[i] += left[i / n * k + j] * right[j * n + i % n];
    }
    return c;
}
