// Assertions, dumps and clocks.
#pragma once

// These two are empty on a chip, and checked in the vendor's CPU build. Here they are checked, and cost no time.
enum KernelLogLevel { KERNEL_DEBUG, KERNEL_INFO, KERNEL_WARN, KERNEL_ERROR };
#define KERNEL_LOG(level, format, ...) \
    do { if ((level) >= KERNEL_WARN) ::printf(format "\n" __VA_OPT__(,) __VA_ARGS__); } while (0)
#define ASCENDC_ASSERT(condition, ...) \
    do { if (!(condition)) { __VA_ARGS__; __assert_fail(#condition, __FILE__, __LINE__, __func__); } } while (0)
#define ASSERT(condition) ascendc_assert(condition)

namespace AscendC {

#define NPUEMU_DUMPS(Tensor)                                                                                                   \
    template <class T> void DumpTensor(const Tensor<T>& tensor, uint32_t label, uint32_t count) { npuemu::call("dump_tensor", tensor, label, count); } \
    template <class T>                                                                                                         \
    void DumpTensor(const Tensor<T>& tensor, uint32_t label, uint32_t count, const ShapeInfo& shape) {                         \
        npuemu::call("dump_tensor", tensor, label, count, shape);                                                              \
    }                                                                                                                          \
    template <class T>                                                                                                         \
    void DumpAccChkPoint(const Tensor<T>& tensor, uint32_t label, uint32_t offset, uint32_t count) {                           \
        npuemu::call("dump_acc_chk_point", tensor, label, offset, count);                                                      \
    }
NPUEMU_DUMPS(LocalTensor)
NPUEMU_DUMPS(GlobalTensor)

inline void PrintTimeStamp(uint32_t label) { npuemu::call("print_time_stamp", label); }
inline void MetricsProfStart() { npuemu::call("metrics_prof_start"); }
inline void MetricsProfStop() { npuemu::call("metrics_prof_stop"); }
inline int64_t GetProgramCounter() { return npuemu::ask<int64_t>("get_program_counter"); }
inline int64_t GetICachePreloadStatus() { return npuemu::ask<int64_t>("get_icache_preload_status"); }

}  // namespace AscendC
