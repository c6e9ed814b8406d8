// Writing calls as MessagePack, and sending them in batches: a 32-bit length, then an array of records.
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "runtime.h"

namespace npuemu {

int channel = -1;
uint64_t records;
Identity core;
Loop* Loop::innermost;
bool Loop::has_moved;

namespace {

struct Buffer {
    char* data;
    size_t size, room;

    char* grow(size_t more) {
        if (size + more > room) data = static_cast<char*>(realloc(data, room = 2 * (size + more) + 65536));
        size += more;
        return data + size - more;
    }
};

constexpr size_t HEADER = 9, BATCH = 16384;
Buffer draft, batch;  // a record may interrupt another, when an argument is read through a raw pointer
uint32_t batched, handles;
size_t latest, limit = 2048;  // the first batches are small, so that the emulator starts early
bool may_drop;
pthread_mutex_t turn = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;  // among the threads of a host program

void store(char* place, uint8_t marker, uint64_t value, int width) {
    place[0] = marker;
    for (int i = width; i; --i, value >>= 8) place[i] = value;
}

void put_number(uint8_t marker, uint64_t value, int width) { store(draft.grow(1 + width), marker, value, width); }

void put_run(uint8_t marker, const void* data, size_t size) {
    put_number(marker, size, 4);
    memcpy(draft.grow(size), data, size);
}

void put_loops(Loop* loop, uint32_t inner) {
    if (!loop) return put_array(3 * inner);
    put_loops(loop->outer, inner + 1);
    put_uint(loop->handle ? loop->handle : loop->handle = new_handle()), put_uint(loop->kind), put_uint(loop->passes);
}

// Once the emulator has hung up, nobody is interested in this process.
void check(ssize_t moved) {
    if (moved == 0 || (moved < 0 && errno != EINTR)) _exit(1);
}

}  // namespace

void put_nil() { put_number(0xc0, 0, 0); }
void put_bool(bool value) { put_number(0xc2 + value, 0, 0); }
void put_uint(uint64_t value) { value < 128 ? put_number(value, 0, 0) : put_number(0xcf, value, 8); }
void put_int(int64_t value) { value < 0 ? put_number(0xd3, value, 8) : put_uint(value); }
void put_float(double value) { put_number(0xcb, __builtin_bit_cast(uint64_t, value), 8); }
void put_text(const char* text) { text ? put_run(0xdb, text, strlen(text)) : put_nil(); }
void put_bytes(const void* data, size_t size) { put_run(0xc6, data, size); }
void put_handle(uint32_t handle) { put_number(0xc4, 5, 1), put_number(0xc1, handle, 4); }  // no constant starts with 0xc1
void put_array(uint32_t items) { items < 16 ? put_number(0x90 + items, 0, 0) : put_number(0xdd, items, 4); }
void put_map(uint32_t pairs) { pairs < 16 ? put_number(0x80 + pairs, 0, 0) : put_number(0xdf, pairs, 4); }
void put_tag(Tag tag, uint32_t items) { put_array(1 + items), put_uint(tag); }
uint32_t new_handle() { return __atomic_add_fetch(&handles, 1, __ATOMIC_RELAXED); }

// `members` is the text of an enum's body. A member set to another's name must directly follow that one.
void put_member(const char* members, int64_t value) {
    int64_t number = -1;
    for (const char* name = members; *(name += strspn(name, ", "));) {
        size_t length = strcspn(name, " =,");
        const char* after = name + length + strspn(name + length, " ");
        char* end = nullptr;
        int64_t given = *after == '=' ? strtoll(after + 1, &end, 0) : number + 1;
        if (end != after + 1) number = given;
        if (number == value) return put_run(0xdb, name, length);
        name = after + strcspn(after, ",");
    }
    put_int(value);
}

size_t open_constant() {
    draft.grow(5);
    return draft.size;
}

void close_constant(size_t start) { store(draft.data + start - 5, 0xc6, draft.size - start, 4); }

void close_argument(size_t start) {
    uint8_t marker = draft.data[start];
    bool is_integer = marker < 0x80 || marker == 0xcf || marker == 0xd3, is_bytes = marker == 0xc4 || marker == 0xc6;
    bool is_view = marker >> 4 == 9 && draft.data[start + 1] <= GLOBAL;
    if (!(is_integer || is_bytes || is_view || marker == 0xc0)) return close_constant(start);
    memmove(draft.data + start - 5, draft.data + start, draft.size - start);
    draft.size -= 5;
}

size_t open_record_at(const char* op, const uint32_t* stack, size_t depth) {
    pthread_mutex_lock(&turn);
    size_t start = draft.size;
    if (Loop::has_moved) {
        Loop::has_moved = false;
        open_record_at("loops:moved", stack, depth);
        put_nil(), put_loops(Loop::innermost, 0), put_nil();
        append_record(start);
    }
    put_array(4);
    size_t call = open_constant(), length = strlen(op) + 1;
    memcpy(draft.grow(length), op, length);
    memcpy(draft.grow(depth * sizeof *stack), stack, depth * sizeof *stack);
    close_constant(call);
    return start;
}

size_t open_record(const char* op) {
    uint32_t stack[MAX_DEPTH];
    size_t depth = 0;
    for (auto frame = static_cast<void**>(__builtin_frame_address(0)); depth < MAX_DEPTH && is_program(frame[1]);) {
        stack[depth++] = reinterpret_cast<uintptr_t>(frame[1]);
        auto outer = static_cast<void**>(frame[0]);
        if (outer <= frame) break;
        frame = outer;
    }
    return open_record_at(op, stack, depth);
}

void append_record(size_t start) {
    if (batch.size > limit) flush_records();
    if (!batch.size) batch.grow(HEADER);
    latest = batch.size;
    memcpy(batch.grow(draft.size - start), draft.data + start, draft.size - start);
    draft.size = start, may_drop = false;
    ++batched, ++records;
    pthread_mutex_unlock(&turn);
}

void close_record(size_t start, void* reply, size_t size) {
    pthread_mutex_lock(&turn);
    return_pages();
    append_record(start);
    if (!core.blocks) fflush(stdout);  // so that the host's output keeps its place among the kernels'
    if (reply || !core.blocks) flush_records();
    if (reply) receive(reply, size);
    pthread_mutex_unlock(&turn);
}

void drop_if_last() { may_drop = batched; }

void end_records() {
    return_pages();
    if (may_drop) batch.size = latest, --batched;
    Loop::has_moved = false;
    call("");
    flush_records();
}

void flush_records() {
    if (!batched) return;
    uint32_t size = batch.size - 4;
    memcpy(batch.data, &size, 4);
    store(batch.data + 4, 0xdd, batched, 4);
    batch.size = batched = 0, limit = 2 * limit < BATCH ? 2 * limit : BATCH;
    send_bytes(batch.data, size + 4);
}

// The device has no channel while the program's global objects are made. What they ask is for the host's use.
void send_bytes(const void* data, size_t size) {
    if (channel < 0) return;
    for (size_t done = 0; done < size;) {
        ssize_t moved = send(channel, static_cast<const char*>(data) + done, size - done, MSG_NOSIGNAL);
        check(moved);
        if (moved > 0) done += moved;
    }
}

void receive(void* data, size_t size) {
    if (channel < 0) return (void)memset(data, 0, size);
    for (size_t done = 0; done < size;) {
        ssize_t moved = read(channel, static_cast<char*>(data) + done, size - done);
        check(moved);
        if (moved > 0) done += moved;
    }
}

}  // namespace npuemu
