// What the parts of the runtime share. It is linked into every program.
#pragma once
#include <stdlib.h>
#include <string.h>

#include "npuemu/builtins.h"

namespace npuemu {

extern int channel;        // the socket to the emulator
extern uint64_t records;   // made so far

struct Buffer {
    char* data;
    size_t size, room;

    char* grow(size_t more) {
        if (size + more > room) data = static_cast<char*>(realloc(data, room = 2 * (size + more) + 65536));
        size += more;
        return data + size - more;
    }
    void add(const void* more, size_t length) { memcpy(grow(length), more, length); }
};
extern Buffer draft;  // where values are put. A record may interrupt another, when an argument is read through a raw pointer

constexpr uint8_t BYTES32 = 0xc6, TEXT32 = 0xdb, ARRAY32 = 0xdd;  // MessagePack's markers
void store(char* place, uint8_t marker, uint64_t value, int width);

constexpr size_t MAX_DEPTH = 48;
struct Stack {
    uint32_t depth, addresses[MAX_DEPTH];  // to which calls return, innermost first
};

void append_record(size_t start, const char* op, const Stack& stack, const Argument* arguments, size_t count);
void flush_records();
void end_records();
void receive(void* data, size_t size);

// A call that the runtime makes for the code at `stack`. Borrowed pages stay, and nothing is sent yet.
template <class... A>
void call_at(const Stack& stack, const char* op, const A&... arguments) {
    size_t start = open_record();
    const Argument given[] = {put_argument(arguments)..., {}};
    append_record(start, op, stack, given, sizeof...(A));
}

void disown_handles();
void return_pages();  // of GM and on-chip memory, which raw pointers have touched
void report_crashes();
void guard_core();    // against exit(), and against a loop that makes no call

// The program is linked at a fixed low address. Any other code is a shared library's.
inline bool is_program(const void* code) { return reinterpret_cast<uintptr_t>(code) >> 32 == 0; }

}  // namespace npuemu
