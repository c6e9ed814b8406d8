// How a header hands a call to the kernel language, which runs in the emulator's process.
//
// `op` is a name in npuemu.asc ("add", "adv.softmax"), a method of the first argument (".enque"), or a function of
// a module in npuemu.cpp ("calls:new_pipe"). Calls are streamed, and only `ask` waits for the emulator.
#pragma once
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "npuemu/floats.h"

namespace AscendC {
struct int4b_t {
    int8_t value;
    int4b_t() = default;
    constexpr int4b_t(int number) : value(static_cast<int8_t>(number << 4) >> 4) {}
    constexpr operator int() const { return value; }
};
}  // namespace AscendC

namespace npuemu {

// The runtime's side. A record has one MessagePack value for each argument, whose form says how routines.py is to
// take it. A value that MessagePack has no type for is an array that starts with a tag, and values.py reads it.
enum Form { FORM_PLAIN, FORM_CONSTANT, FORM_TAGGED, FORM_OBJECT, FORM_LOCAL_AT, FORM_GLOBAL_AT, FORM_KEPT, FORM_ASKED };
enum Tag { BY_HANDLE, LOCAL, GLOBAL, POINTER, LIST, MADE, ELEMENT, MEMBER, STRUCT, BYTES };
struct Argument { Form form; const char* keyword; };
void put_nil();
void put_bool(bool value);
void put_int(int64_t value);
void put_uint(uint64_t value);
void put_float(double value);
void put_text(const char* text);
void put_bytes(const void* data, size_t size);
void put_handle(uint32_t handle);
void put_member(const char* members, int64_t value);
void put_array(uint32_t items);
void put_map(uint32_t pairs);
void put_tag(Tag tag, uint32_t items);
size_t open_constant();  // what is put until close_constant is decoded once, and then looked up
void close_constant(size_t start);
size_t position();
Form form_at(size_t start);  // of the value that has been put there
size_t open_record();
void close_record(size_t start, const char* op, const Argument* arguments, size_t count, void* reply, size_t size);
void drop_if_last();  // takes the latest record back if the kernel ends without another
uint32_t new_handle();
uint32_t life_of(uint32_t handle);  // how often it has been given back
void count_copy(uint32_t handle, uint32_t life, int change);

template <class T> struct Same { using type = T; };
template <class T> using Given = typename Same<T>::type;  // a parameter from which T is not deduced

template <class Qualified>
constexpr const char* element_name() {
    using T = std::remove_cv_t<Qualified>;
    if constexpr (std::is_same_v<T, half>) return "float16";
    else if constexpr (std::is_same_v<T, bfloat16_t>) return "bfloat16";
    else if constexpr (std::is_same_v<T, AscendC::int4b_t>) return "int4";
    else if constexpr (std::is_floating_point_v<T>) return sizeof(T) == 4 ? "float32" : "float64";
    else if constexpr (std::is_enum_v<T>) return element_name<std::underlying_type_t<T>>();
    else if constexpr (std::is_pointer_v<T>) return "uint64";
    else if constexpr (!std::is_integral_v<T>) return "";
    else if constexpr (std::is_signed_v<T>) return sizeof(T) == 1 ? "int8" : sizeof(T) == 2 ? "int16" : sizeof(T) == 4 ? "int32" : "int64";
    else return sizeof(T) == 1 ? "uint8" : sizeof(T) == 2 ? "uint16" : sizeof(T) == 4 ? "uint32" : "uint64";
}
template <class T> inline constexpr int64_t element_bits = std::is_same_v<T, AscendC::int4b_t> ? 4 : sizeof(T) * 8;

struct Members { const char *python, *names; };
template <class T, class = void> inline constexpr bool has_members = false;
template <class T> inline constexpr bool has_members<T, std::void_t<decltype(npuemu_members(T{}))>> = true;

template <class T>
void put(const T& value) {
    if constexpr (std::is_same_v<T, bool>) put_bool(value);
    else if constexpr (std::is_null_pointer_v<T>) put_nil();
    else if constexpr (std::is_floating_point_v<T> || is_float16<T>) put_float(value);
    else if constexpr (std::is_unsigned_v<T>) put_uint(value);
    else if constexpr (std::is_integral_v<T> || std::is_same_v<T, AscendC::int4b_t>) put_int(value);
    else if constexpr (std::is_convertible_v<T, const char*>) put_text(value);
    else if constexpr (std::is_array_v<T>) {
        put_tag(LIST, std::extent_v<T>);
        for (const auto& item : value) put(item);
    } else if constexpr (std::is_pointer_v<T>) {
        put_tag(POINTER, 2), put_uint(reinterpret_cast<uintptr_t>(value)), put_text(element_name<std::remove_pointer_t<T>>());
    } else if constexpr (!std::is_enum_v<T>) value.npuemu_put();
    else if constexpr (has_members<T>) {
        size_t start = open_constant();
        Members members = npuemu_members(value);
        put_tag(MEMBER, 2), put_text(members.python), put_member(members.names, static_cast<int64_t>(value));
        close_constant(start);
    } else put_int(static_cast<int64_t>(value));
}

// Arguments that C++ has no type for.
template <class T> struct Keyword { const char* name; const T& value; };
template <class T> Keyword<T> kw(const char* name, const T& value) { return {name, value}; }

template <class F> struct Putting { F npuemu_put; };
template <class F> Putting<F> putting(F put) { return {put}; }

template <class T>
struct Element {
    void npuemu_put() const {
        size_t start = open_constant();
        put_tag(ELEMENT, 1), put_text(element_name<T>());
        close_constant(start);
    }
};
template <class T> inline constexpr Element<T> dtype{};

template <class T>
auto list(const T* items, size_t count) {
    return putting([=] {
        put_tag(LIST, count);
        for (size_t i = 0; i < count; ++i) put(items[i]);
    });
}

inline auto bytes(const void* data, size_t size) {
    return putting([=] { put_tag(BYTES, 1), put_bytes(data, size); });
}

template <class T> inline constexpr bool is_keyword = false;
template <class T> inline constexpr bool is_keyword<Keyword<T>> = true;
template <class T> void put_positional(const T& value) { if constexpr (!is_keyword<T>) put(value); }
template <class T> void put_keyword(const T& value) { if constexpr (is_keyword<T>) put_text(value.name), put(value.value); }

// The result of another call, as an argument. It refers to its own arguments, so use it within one statement.
template <class... A>
auto made(const char* op, const A&... arguments) {
    return putting([op, &arguments...] {
        constexpr uint32_t keywords = (0 + ... + is_keyword<A>);
        put_tag(MADE, 3), put_text(op);
        put_array(sizeof...(A) - keywords), (put_positional(arguments), ...);
        put_map(keywords), (put_keyword(arguments), ...);
    });
}

// A number that keeps its C type.
template <class T>
auto typed(T value) {
    return putting([=] { put(made("number", value, dtype<T>)); });
}

// What most calls take has a shorter form, for where it is an argument by itself and not part of one.
template <class T, class = void> inline constexpr bool has_form = false;
template <class T> inline constexpr bool has_form<T, std::void_t<decltype(&T::npuemu_put_argument)>> = true;

template <class T>
Form put_whole(const T& value) {
    size_t start = position();
    return put(value), form_at(start);
}

template <class T>
Argument put_argument(const T& value) {
    if constexpr (is_keyword<T>) return {put_argument(value.value).form, value.name};
    else if constexpr (has_form<T>) return {value.npuemu_put_argument()};
    else return {put_whole(value)};
}

// Stop with UnsupportedError: "npuemu does not emulate <what>".
inline void unsupported(const char* what);

// A Python object, known by a number that this side chooses, so that nobody has to wait for it.
struct Object {
    uint32_t handle = 0;
    explicit operator bool() const { return handle; }
    void npuemu_put() const { handle ? (put_tag(BY_HANDLE, 1), put_handle(handle)) : put_nil(); }
    Form npuemu_put_argument() const { return handle ? (put_handle(handle), FORM_OBJECT) : (put_nil(), FORM_PLAIN); }
};

// An Object that counts its copies. With the last, its handle is given back, and the emulator lets go of the
// object when that is used again. So a long loop does not pile up tensors.
class Counted {
public:
    Counted() = default;
    explicit Counted(Object object) : handle_(object.handle), life_(life_of(handle_)) { count_copy(handle_, life_, 1); }
    Counted(const Counted& other) : handle_(other.handle_), life_(other.life_) { count_copy(handle_, life_, 1); }
    ~Counted() { count_copy(handle_, life_, -1); }
    Counted& operator=(const Counted& other) {
        count_copy(other.handle_, other.life_, 1), count_copy(handle_, life_, -1);
        handle_ = other.handle_, life_ = other.life_;
        return *this;
    }
    Object object() const {
        if (life_ != life_of(handle_)) unsupported("a LocalTensor that was copied as bytes and has outlived the original; assign it");
        return {handle_};
    }

private:
    uint32_t handle_ = 0, life_ = 0;
};

// What is to become of a call's result. Either goes with the arguments.
struct Kept {
    Object result;
    Form npuemu_put_argument() const { return put_uint(result.handle), FORM_KEPT; }
};
struct Asked {
    const char* element;
    size_t size;
    Form npuemu_put_argument() const { return put_array(2), put_text(element), put_uint(size), FORM_ASKED; }
};

template <class... A>
void record(const char* op, void* reply, size_t size, const A&... arguments) {
    size_t start = open_record();
    const Argument given[] = {put_argument(arguments)..., {}};  // braces take their items in order
    close_record(start, op, given, sizeof...(A), reply, size);
}

inline uint64_t streamed;  // calls so far that may have changed memory

template <class... A>
void call(const char* op, const A&... arguments) {
    ++streamed;
    record(op, nullptr, 0, arguments...);
}

// Wait for a result: a number, a pointer into GM, or a struct for which Python returns exactly its bytes.
template <class R, class... A>
R ask(const char* op, const A&... arguments) {
    R result;
    record(op, &result, sizeof(R), Asked{element_name<R>(), sizeof(R)}, arguments...);
    return result;
}

template <class... A>
Object keep(const char* op, const A&... arguments) {
    Object result{new_handle()};
    record(op, nullptr, 0, Kept{result}, arguments...);
    return result;
}

inline void unsupported(const char* what) { ask<bool>("calls:unsupported", what); }

template <class... F>
void put_struct(const char* python, const char* names, const F&... fields) {
    size_t start = open_constant();
    put_tag(STRUCT, 2 + sizeof...(F)), put_text(python), put_text(names), (put(fields), ...);
    close_constant(start);
}

}  // namespace npuemu

// An enum whose members reach Python by name, so that the two sides may number them differently.
#define NPUEMU_MEMBERS(Name, python, ...) \
    { __VA_ARGS__ };                      \
    constexpr ::npuemu::Members npuemu_members(Name) { return {python, #__VA_ARGS__}; }
#define NPUEMU_ENUM(Name, python, ...) enum class Name : int32_t NPUEMU_MEMBERS(Name, python, __VA_ARGS__)
#define NPUEMU_PLAIN_ENUM(Name, python, ...) enum Name : int32_t NPUEMU_MEMBERS(Name, python, __VA_ARGS__)

// In a struct: it reaches Python as `python(field=value, ...)`. Names match whatever their case and underscores.
// A field that Python lacks is refused unless it is 0.
#define NPUEMU_FIELDS(python, ...) \
    void npuemu_put() const { ::npuemu::put_struct(python, #__VA_ARGS__, __VA_ARGS__); }

// In a struct: a constructor that takes these fields in this order.
#define NPUEMU_CONSTRUCTOR(Name, ...) \
    constexpr Name(NPUEMU_EACH(NPUEMU_PARAMETER, __VA_ARGS__)) : NPUEMU_EACH(NPUEMU_INITIALISER, __VA_ARGS__) {}

// In a struct: both of those, and a default constructor, for a struct that has the same name in Python.
#define NPUEMU_PLAIN_STRUCT(Name, ...)    \
    Name() = default;                     \
    NPUEMU_CONSTRUCTOR(Name, __VA_ARGS__) \
    NPUEMU_FIELDS(#Name, __VA_ARGS__)

#define NPUEMU_PARAMETER(field) decltype(field) field##In
#define NPUEMU_INITIALISER(field) field(field##In)
#define NPUEMU_EACH(macro, ...) NPUEMU_SCAN16(NPUEMU_SCAN16(NPUEMU_STEP(macro, __VA_ARGS__)))
#define NPUEMU_STEP(macro, first, ...) macro(first) __VA_OPT__(, NPUEMU_NEXT NPUEMU_PARENTHESES(macro, __VA_ARGS__))
#define NPUEMU_NEXT() NPUEMU_STEP
#define NPUEMU_PARENTHESES ()
#define NPUEMU_SCAN16(...) NPUEMU_SCAN4(NPUEMU_SCAN4(NPUEMU_SCAN4(__VA_ARGS__)))
#define NPUEMU_SCAN4(...) NPUEMU_SCAN(NPUEMU_SCAN(NPUEMU_SCAN(NPUEMU_SCAN(__VA_ARGS__))))
#define NPUEMU_SCAN(...) __VA_ARGS__
