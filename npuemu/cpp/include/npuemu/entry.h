// What is added to a source so that Python can launch one of its kernels: a way in, and a description of its types.
#pragma once
#include <tuple>

#include "kernel_operator.h"

namespace npuemu {

extern Entry entries[2];  // to run the kernel, and to describe it

constexpr size_t slot(size_t size) { return (size + 63) / 64 * 64; }

template <class... P>
void enter(void (*kernel)(P...), void* closure) {
    char* next = static_cast<char*>(closure);
    // Braces take their items in order.
    std::apply(kernel, std::tuple<P&...>{*reinterpret_cast<P*>((next += slot(sizeof(P))) - slot(sizeof(P)))...});
}

template <class T>
constexpr const char* value_name() { return std::is_same_v<std::remove_cv_t<T>, bool> ? "bool" : element_name<T>(); }

template <class... P>
void describe(void (*)(P...)) {
    (keep("arguments:Parameter", std::is_pointer_v<P>, std::is_pointer_v<P> ? element_name<std::remove_pointer_t<P>>() : value_name<P>(), sizeof(P)), ...);
}

// The struct that fills a parameter: its own type or what it points to, or else `Default`.
template <size_t index, class Default, class... P, class T = std::remove_cv_t<std::remove_pointer_t<std::tuple_element_t<index, std::tuple<P...>>>>>
std::conditional_t<std::is_class_v<T> && !is_float16<T>, T, Default> struct_of(void (*)(P...));

template <class S>
void describe_struct(const S& whole) { keep("arguments:initial_bytes", bytes(&whole, sizeof whole)); }

template <class S, class F>
void describe_field(const S& whole, const F& field) {
    size_t offset = reinterpret_cast<const char*>(&field) - reinterpret_cast<const char*>(&whole);
    keep("arguments:Member", offset, value_name<std::remove_all_extents_t<F>>(), sizeof field);
}

}  // namespace npuemu
