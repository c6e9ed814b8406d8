// Which core this is, the kernel's type, the workspace, and printing.
#pragma once

#define ASCEND_IS_AIC (::npuemu::core.kind == ::AscendC::AIC)
#define ASCEND_IS_AIV (::npuemu::core.kind == ::AscendC::AIV)
#define ASCEND_IS_NOT_AIC (!ASCEND_IS_AIC)
#define ASCEND_IS_NOT_AIV (!ASCEND_IS_AIV)

// These two are read from the source before the launch.
enum KernelMetaType {
    KERNEL_TYPE_AIV_ONLY, KERNEL_TYPE_AIC_ONLY, KERNEL_TYPE_MIX_AIV_1_0, KERNEL_TYPE_MIX_AIC_1_0,
    KERNEL_TYPE_MIX_AIC_1_1, KERNEL_TYPE_MIX_AIC_1_2
};
inline void KERNEL_TASK_TYPE_DEFAULT(KernelMetaType) {}
inline void KERNEL_TASK_TYPE(uint64_t, KernelMetaType) {}

// A kernel's assert may go on with a format and its values.
#define ascendc_assert(condition, ...) \
    ((condition) ? void() : (__VA_OPT__((void)printf(__VA_ARGS__),) __assert_fail(#condition, __FILE__, __LINE__, __func__)))
#ifndef NDEBUG
#undef assert
#define assert ascendc_assert
#endif
extern "C" void __assert_fail(const char*, const char*, unsigned, const char*) noexcept;

inline GM_ADDR GetSysWorkSpacePtr() { return npuemu::ask<GM_ADDR>("calls:system_workspace"); }

namespace AscendC {

inline int64_t GetBlockIdx() { return npuemu::core.block * npuemu::core.ratio + npuemu::core.sub_block; }
inline int64_t GetBlockNum() { return npuemu::core.blocks; }
inline int64_t GetSubBlockIdx() { return npuemu::core.sub_block; }
inline int64_t GetSubBlockNum() { return npuemu::core.ratio; }
inline int64_t GetTaskRatio() { return npuemu::core.ratio; }
inline int64_t GetTaskRation() { return npuemu::core.ratio; }
inline int64_t GetSystemCycle() { return npuemu::ask<int64_t>("get_system_cycle"); }
inline void InitSocState() { npuemu::call("init_soc_state"); }
inline void Trap() { npuemu::ask<bool>("trap"); }

using ::GetSysWorkSpacePtr;
inline void SetSysWorkspace(GM_ADDR workspace) { if (workspace) npuemu::call("set_sys_workspace", workspace); }
inline void SetSysWorkspaceForce(GM_ADDR workspace) { SetSysWorkspace(workspace); }
inline GM_ADDR GetUserWorkspace(GM_ADDR) { return npuemu::ask<GM_ADDR>("calls:user_workspace"); }

using ::printf;
template <class... A> void PRINTF(const char* format, A... values) { printf(format, values...); }

}  // namespace AscendC

using AscendC::PRINTF;
