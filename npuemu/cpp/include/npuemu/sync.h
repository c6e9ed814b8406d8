// Flags and barriers, within a core and between cores, and the scalar unit's cache.
#pragma once

namespace AscendC {

template <HardEvent event> void SetFlag(int32_t id) { npuemu::call("set_flag", event, id); }
template <HardEvent event> void WaitFlag(int32_t id) { npuemu::call("wait_flag", event, id); }
template <pipe_t pipe> void PipeBarrier() { npuemu::call("pipe_barrier", pipe); }

template <uint8_t mode, pipe_t pipe> void CrossCoreSetFlag(uint16_t id) { npuemu::call("cross_core_set_flag", id, mode, pipe); }
template <uint8_t mode = 0, pipe_t pipe = PIPE_S>
void CrossCoreWaitFlag(uint16_t id) { npuemu::call("cross_core_wait_flag", id, mode, pipe); }

template <bool isAIVOnly = true> void SyncAll() { npuemu::call("sync_all", npuemu::kw("is_aiv_only", isAIVOnly)); }
template <bool isAIVOnly = true>
void SyncAll(const GlobalTensor<int32_t>& gm, const LocalTensor<int32_t>& ub, int32_t usedCores = 0) {
    npuemu::call("sync_all", gm, ub, usedCores, isAIVOnly);
}
template <bool isAIVOnly = true>
void IBSet(const GlobalTensor<int32_t>& gm, const LocalTensor<int32_t>& ub, int32_t block, int32_t id) {
    npuemu::call("ib_set", gm, ub, block, id, isAIVOnly);
}
template <bool isAIVOnly = true>
void IBWait(const GlobalTensor<int32_t>& gm, const LocalTensor<int32_t>& ub, int32_t block, int32_t id) {
    npuemu::call("ib_wait", gm, ub, block, id, isAIVOnly);
}
inline void NotifyNextBlock(const GlobalTensor<int32_t>& gm, const LocalTensor<int32_t>& ub) { npuemu::call("notify_next_block", gm, ub); }
inline void WaitPreBlock(const GlobalTensor<int32_t>& gm, const LocalTensor<int32_t>& ub) { npuemu::call("wait_pre_block", gm, ub); }

template <MemDsbT kind> void DataSyncBarrier() { npuemu::call("data_sync_barrier", kind); }
template <class T, CacheLine lines, DcciDst target = DcciDst::CACHELINE_OUT>
void DataCacheCleanAndInvalid(const GlobalTensor<T>& tensor) { npuemu::call("data_cache_clean_and_invalid", lines, tensor, target); }
template <class T>
void DataCachePreload(const GlobalTensor<uint64_t>& tensor, T offset) { npuemu::call("data_cache_preload", tensor, offset); }
inline void ICachePreLoad(int64_t length) { npuemu::call("icache_preload", length); }

}  // namespace AscendC
