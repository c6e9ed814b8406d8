// An operator's host-side declaration of its tiling data. Here it declares the plain struct that its kernel reads.
#pragma once
#include "kernel_operator.h"
#include "kernel_tiling/kernel_tiling.h"

namespace optiling {}

#define BEGIN_TILING_DATA_DEF(Name)                 \
    struct Name {                                   \
        using npuemu_host_tiling = Name;            \
        size_t GetDataSize() const { return sizeof *this; } \
        void SaveToBuffer(void* buffer, size_t room) const { memcpy(buffer, this, room < sizeof *this ? room : sizeof *this); }
#define TILING_DATA_FIELD_DEF(Type, name)         \
    Type name{};                                  \
    void set_##name(Type value) { name = value; } \
    Type get_##name() const { return name; }
#define TILING_DATA_FIELD_DEF_ARR(Type, count, name)                           \
    Type name[count]{};                                                        \
    void set_##name(const Type* values) { memcpy(name, values, sizeof name); } \
    Type* get_##name() { return name; }
#define TILING_DATA_FIELD_DEF_STRUCT(Type, name) Type name{};
#define END_TILING_DATA_DEF };
#define REGISTER_TILING_DATA_CLASS(op, Name)
