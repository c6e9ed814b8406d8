// The chip, as host code asks about it.
#pragma once
#include "npuemu/bridge.h"

namespace platform_ascendc {

enum class CoreMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM, FB, BT, RESERVED };
enum class SocVersion { ASCEND910, ASCEND910B, ASCEND310P, ASCEND310B, ASCEND950, ASCEND910_95 = ASCEND950, RESERVED_VERSION = 99999 };

class PlatformAscendC {
public:
    // An operator passes what its tiling context knows of the chip. Here that is always the current device.
    explicit PlatformAscendC(const void* = nullptr) : object_(npuemu::keep("lib.host.get_ascendc_platform")) {}
    explicit PlatformAscendC(npuemu::Object object) : object_(object) {}

    uint32_t GetCoreNumAic() const { return figure("cube_cores"); }
    uint32_t GetCoreNumAiv() const { return figure("vector_cores"); }
    uint32_t GetCoreNum() const { return GetCoreNumAiv(); }
    uint32_t GetCoreNumVector() const { return 0; }  // only older chips have vector cores apart from their AI cores
    uint32_t GetLibApiWorkSpaceSize() const { return npuemu::ask<uint32_t>("tilers:system_workspace_bytes"); }
    SocVersion GetSocVersion() const { return figure("architecture") == 2201 ? SocVersion::ASCEND910B : SocVersion::ASCEND950; }
    void GetCoreMemSize(CoreMemType memory, uint64_t& bytes) const {
        constexpr const char* FIGURES[] = {"l0a_bytes", "l0b_bytes", "l0c_bytes", "l1_bytes", "l2_mib", "ub_bytes", nullptr, nullptr, "bias_table_bytes", nullptr};
        const char* name = FIGURES[static_cast<int>(memory)];
        if (!name) npuemu::unsupported("GetCoreMemSize of HBM or FB");
        bytes = figure(name);
    }
    // The blocks to launch for so many tasks, when a block has several vector cores for each cube core.
    uint32_t CalcTschBlockDim(uint32_t slices, uint32_t aicCores, uint32_t aivCores) const {
        if (!aicCores || aicCores > aivCores) return slices;
        uint32_t ratio = aivCores / aicCores;
        return (slices + ratio - 1) / ratio;
    }
    uint32_t CalcTschNumBlocks(uint32_t slices, uint32_t aicCores, uint32_t aivCores) const { return CalcTschBlockDim(slices, aicCores, aivCores); }

    void npuemu_put() const { npuemu::put(object_); }

private:
    uint64_t figure(const char* name) const { return npuemu::ask<uint64_t>("tilers:figure", object_, name); }
    npuemu::Object object_;
};

class PlatformAscendCManager {
public:
    // The first call decides the chip.
    static PlatformAscendC* GetInstance(const char* socVersion = nullptr) {
        static PlatformAscendC platform =
            socVersion ? PlatformAscendC(npuemu::keep("lib.host.PlatformAscendCManager.get_instance", socVersion)) : PlatformAscendC();
        return &platform;
    }
};

}  // namespace platform_ascendc
