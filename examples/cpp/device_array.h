// What the examples' host code shares: an array on the device, and a comparison.
#pragma once
#include <cmath>
#include <cstdio>
#include <vector>

#include "acl/acl.h"

template <class T>
class DeviceArray {
public:
    explicit DeviceArray(size_t count) : bytes(count * sizeof(T)) { aclrtMalloc(&memory, bytes, ACL_MEM_MALLOC_HUGE_FIRST); }
    explicit DeviceArray(const std::vector<T>& values) : DeviceArray(values.size()) {
        aclrtMemcpy(memory, bytes, values.data(), bytes, ACL_MEMCPY_HOST_TO_DEVICE);
    }
    DeviceArray(const DeviceArray&) = delete;
    ~DeviceArray() { aclrtFree(memory); }

    uint8_t* Get() const { return static_cast<uint8_t*>(memory); }
    std::vector<T> Read() const {
        std::vector<T> values(bytes / sizeof(T));
        aclrtMemcpy(values.data(), bytes, memory, bytes, ACL_MEMCPY_DEVICE_TO_HOST);
        return values;
    }

private:
    void* memory = nullptr;
    size_t bytes;
};

struct AclScope {
    aclrtStream stream = nullptr;
    AclScope() { aclInit(nullptr), aclrtSetDevice(0), aclrtCreateStream(&stream); }
    ~AclScope() { aclrtDestroyStream(stream), aclrtResetDevice(0), aclFinalize(); }
    void Wait() const { aclrtSynchronizeStream(stream); }
};

// Small whole numbers, whose sums and products are exact in any order.
template <class T>
std::vector<T> Numbers(size_t count, uint32_t seed) {
    std::vector<T> values(count);
    for (T& value : values) value = static_cast<int>((seed = seed * 1664525 + 1013904223) >> 29) - 4;
    return values;
}

// The program's exit status.
template <class T>
int Check(const std::vector<T>& actual, const std::vector<T>& expected) {
    size_t wrong = 0;
    for (size_t i = 0; i < expected.size(); ++i) wrong += actual[i] != expected[i];
    printf("%zu of %zu values are right\n", expected.size() - wrong, expected.size());
    return wrong != 0;
}
