// What the parts of the runtime share. It is linked into every program.
#pragma once
#include "npuemu/builtins.h"

namespace npuemu {

extern int channel;        // the socket to the emulator
extern uint64_t records;   // made so far

void receive(void* data, size_t size);
void flush_records();
void end_records();
size_t open_record_at(const char* op, const uint32_t* stack, size_t depth);
void append_record(size_t start);
void send_bytes(const void* data, size_t size);

void return_pages();  // of GM and on-chip memory, which raw pointers have touched
void report_crashes();
void guard_core();    // against exit(), and against a loop that makes no call

constexpr size_t MAX_DEPTH = 48;

// The program is linked at a fixed low address. Any other code is a shared library's.
inline bool is_program(const void* code) { return reinterpret_cast<uintptr_t>(code) >> 32 == 0; }

}  // namespace npuemu
