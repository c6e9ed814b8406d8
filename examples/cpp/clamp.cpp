// An operator's kernel, with no host code: y = max(x, low), or with tiling key 2, min(max(x, low), high).
// clamp.py launches it.
#include "kernel_operator.h"

using namespace AscendC;

struct ClampTiling {
    uint32_t perCore, tileLength;
    float bounds[2];
};

extern "C" __global__ __aicore__ void clamp(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling)
{
    REGISTER_TILING_DEFAULT(ClampTiling);
    GET_TILING_DATA(plan, tiling);
    GlobalTensor<DTYPE_X> xGm, yGm;
    xGm.SetGlobalBuffer((__gm__ DTYPE_X*)x + GetBlockIdx() * plan.perCore);
    yGm.SetGlobalBuffer((__gm__ DTYPE_X*)y + GetBlockIdx() * plan.perCore);
    TPipe pipe;
    TQue<TPosition::VECIN, 1> inputs;
    TQue<TPosition::VECOUT, 1> outputs;
    pipe.InitBuffer(inputs, 2, plan.tileLength * sizeof(DTYPE_X));
    pipe.InitBuffer(outputs, 2, plan.tileLength * sizeof(DTYPE_X));
    for (uint32_t start = 0; start < plan.perCore; start += plan.tileLength) {
        LocalTensor<DTYPE_X> in = inputs.AllocTensor<DTYPE_X>();
        DataCopy(in, xGm[start], plan.tileLength);
        inputs.EnQue(in);
        in = inputs.DeQue<DTYPE_X>();
        LocalTensor<DTYPE_X> out = outputs.AllocTensor<DTYPE_X>();
        Maxs(out, in, static_cast<DTYPE_X>(plan.bounds[0]), plan.tileLength);
        if (TILING_KEY_IS(2)) {
            Mins(out, out, static_cast<DTYPE_X>(plan.bounds[1]), plan.tileLength);
        }
        inputs.FreeTensor(in);
        outputs.EnQue(out);
        out = outputs.DeQue<DTYPE_X>();
        DataCopy(yGm[start], out, plan.tileLength);
        outputs.FreeTensor(out);
    }
}
