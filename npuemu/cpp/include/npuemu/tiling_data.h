// Tiling data and tiling keys. rewrite.py puts the default type in place of __npuemu_tiling__.
#pragma once

namespace npuemu {

struct NoTilingType;
template <class T> void default_tiling() {}
template <class T> void keyed_tiling(const char*, uint64_t) {}

template <class T>
T fetched(const void* pointer) { return ask<T>("raw:read", reinterpret_cast<uintptr_t>(pointer), sizeof(T)); }

}  // namespace npuemu

#define REGISTER_TILING_DEFAULT(...) ::npuemu::default_tiling<__VA_ARGS__>()
#define REGISTER_TILING_FOR_TILINGKEY(condition, ...) ::npuemu::keyed_tiling<__VA_ARGS__>(condition, TILING_KEY_VAR)
#define REGISTER_NONE_TILING
#define TILING_KEY_IS(key) (TILING_KEY_VAR == (key))

#define GET_TILING_DATA_WITH_STRUCT(Type, name, pointer) Type name = ::npuemu::fetched<Type>(pointer)
#define GET_TILING_DATA(name, pointer) GET_TILING_DATA_WITH_STRUCT(__npuemu_tiling__, name, pointer)
#define GET_TILING_DATA_PTR_WITH_STRUCT(Type, name, pointer) \
    GET_TILING_DATA_WITH_STRUCT(Type, name##Copy, pointer);  \
    Type* name = &name##Copy
#define GET_TILING_DATA_MEMBER(Type, member, name, pointer)   \
    GET_TILING_DATA_WITH_STRUCT(Type, name##Whole, pointer); \
    auto& name = name##Whole.member
