// The ACL calls that a host program needs to launch kernels. Everything is synchronous.
#pragma once
#include <cstdlib>
#include <cstring>

using aclError = int;
using aclrtStream = void*;
using aclrtContext = void*;
using aclFloat16 = uint16_t;
inline constexpr aclError ACL_SUCCESS = 0, ACL_ERROR_NONE = 0, ACL_ERROR_INVALID_PARAM = 100000, ACL_ERROR_BAD_ALLOC = 200000;

enum aclrtMemMallocPolicy { ACL_MEM_MALLOC_HUGE_FIRST, ACL_MEM_MALLOC_HUGE_ONLY, ACL_MEM_MALLOC_NORMAL_ONLY };
enum aclrtMemcpyKind { ACL_MEMCPY_HOST_TO_HOST, ACL_MEMCPY_HOST_TO_DEVICE, ACL_MEMCPY_DEVICE_TO_HOST, ACL_MEMCPY_DEVICE_TO_DEVICE };
enum aclrtRunMode { ACL_DEVICE, ACL_HOST };
enum aclrtDevAttr { ACL_DEV_ATTR_AICORE_CORE_NUM = 101, ACL_DEV_ATTR_CUBE_CORE_NUM = 102, ACL_DEV_ATTR_VECTOR_CORE_NUM = 201 };

namespace npuemu {
void copy_to_device(uintptr_t target, const char* source, size_t size);
void copy_from_device(char* target, uintptr_t source, size_t size);

template <class T>
aclError give(T* place, Given<T> value) {
    if (place) *place = value;
    return place ? ACL_SUCCESS : ACL_ERROR_INVALID_PARAM;
}
inline char token;  // what every stream and context points to
inline uintptr_t address(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }
}  // namespace npuemu

inline aclError aclInit(const char*) { return ACL_SUCCESS; }
inline aclError aclFinalize() { return ACL_SUCCESS; }
inline aclError aclrtSetDevice(int32_t) { return ACL_SUCCESS; }
inline aclError aclrtResetDevice(int32_t) { return ACL_SUCCESS; }
inline aclError aclrtGetDevice(int32_t* device) { return npuemu::give(device, 0); }
inline aclError aclrtGetDeviceCount(uint32_t* count) { return npuemu::give(count, 1); }
inline aclError aclrtGetRunMode(aclrtRunMode* mode) { return npuemu::give(mode, ACL_HOST); }
inline aclError aclrtCreateContext(aclrtContext* context, int32_t) { return npuemu::give(context, &npuemu::token); }
inline aclError aclrtSetCurrentContext(aclrtContext) { return ACL_SUCCESS; }
inline aclError aclrtDestroyContext(aclrtContext) { return ACL_SUCCESS; }
inline aclError aclrtCreateStream(aclrtStream* stream) { return npuemu::give(stream, &npuemu::token); }
inline aclError aclrtDestroyStream(aclrtStream) { return ACL_SUCCESS; }
inline aclError aclrtSynchronizeStream(aclrtStream) { return ACL_SUCCESS; }
inline aclError aclrtSynchronizeStreamWithTimeout(aclrtStream, int32_t) { return ACL_SUCCESS; }
inline aclError aclrtSynchronizeDevice() { return ACL_SUCCESS; }
inline const char* aclGetRecentErrMsg() { return nullptr; }
inline float aclFloat16ToFloat(aclFloat16 value) { return half::from_bits(value); }
inline aclFloat16 aclFloatToFloat16(float value) { return half(value).bits; }

inline aclError aclrtGetDeviceInfo(uint32_t, aclrtDevAttr attribute, int64_t* value) {
    return npuemu::give(value, npuemu::ask<int64_t>("host:core_count", attribute == ACL_DEV_ATTR_VECTOR_CORE_NUM));
}

inline const char* aclrtGetSocName() {
    struct Name { char text[64]; };
    static Name name = npuemu::ask<Name>("host:chip_name", sizeof(Name));
    return name.text;
}

inline aclError aclrtMalloc(void** pointer, size_t size, aclrtMemMallocPolicy) {
    if (!size) return npuemu::give(pointer, nullptr), ACL_ERROR_INVALID_PARAM;
    return npuemu::give(pointer, npuemu::ask<void*>("host:aclrt_malloc", size));
}

inline aclError aclrtFree(void* pointer) { return npuemu::ask<aclError>("host:aclrt_free", npuemu::address(pointer)); }

inline aclError aclrtMallocHost(void** pointer, size_t size) {
    void* memory = aligned_alloc(64, size / 64 * 64 + 64);
    return memory ? npuemu::give(pointer, memory) : ACL_ERROR_BAD_ALLOC;
}

inline aclError aclrtFreeHost(void* pointer) { return free(pointer), ACL_SUCCESS; }

// The pointers say which way a copy goes.
inline aclError aclrtMemcpy(void* dst, size_t dstMax, const void* src, size_t count, aclrtMemcpyKind) {
    using npuemu::address;
    auto kind = npuemu::ask<aclrtMemcpyKind>("host:aclrt_memcpy", address(dst), dstMax, address(src), count);
    if (kind == ACL_MEMCPY_HOST_TO_HOST) memmove(dst, src, count);
    if (kind == ACL_MEMCPY_HOST_TO_DEVICE) npuemu::copy_to_device(address(dst), static_cast<const char*>(src), count);
    if (kind == ACL_MEMCPY_DEVICE_TO_HOST) npuemu::copy_from_device(static_cast<char*>(dst), address(src), count);
    return ACL_SUCCESS;
}

inline aclError aclrtMemset(void* pointer, size_t most, int32_t value, size_t count) {
    if (!npuemu::ask<bool>("host:aclrt_memset", npuemu::address(pointer), most, value, count)) memset(pointer, value, count);
    return ACL_SUCCESS;
}

inline aclError aclrtMemcpyAsync(void* dst, size_t dstMax, const void* src, size_t count, aclrtMemcpyKind kind, aclrtStream) {
    return aclrtMemcpy(dst, dstMax, src, count, kind);
}

inline aclError aclrtMemsetAsync(void* pointer, size_t most, int32_t value, size_t count, aclrtStream) {
    return aclrtMemset(pointer, most, value, count);
}
