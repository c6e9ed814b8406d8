// Sending calls to the emulator, whose end is channel.py.
//
// Calls go in runs, and a loop starts a new one at each pass, so that the same runs come again and again. A run is
// its shape, which has all that stays the same, and the values of its arguments. Runs go in batches.
#include <errno.h>
#include <pthread.h>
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

// A MessagePack array in the making.
struct Items : Buffer {
    uint32_t count;

    void take(size_t start, uint32_t more) {  // from the draft
        add(draft.data + start, draft.size - start);
        draft.size = start, count += more;
    }
    void move_to(Buffer& target) {
        store(target.grow(5), ARRAY32, count, 4), target.add(data, size);
        size = count = 0;
    }
};

constexpr size_t MAX_RUN = 32, BATCH = 16384;
Items shape, values, runs;
Buffer batch;
struct { size_t shape, values; uint32_t count; } before_latest;
uint32_t loops;  // that have been given a handle
bool may_drop;
pthread_mutex_t turn = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;  // among the threads of a host program

// Once the emulator has hung up, nobody is interested in this process.
void check(ssize_t moved) {
    if (moved == 0 || (moved < 0 && errno != EINTR)) _exit(1);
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

// A batch is its length in 32 bits, whether it is this process's last, and its runs.
void send_batch(bool is_last) {
    uint32_t size = 5 + runs.size;
    batch.size = 0, batch.add(&size, sizeof size), batch.add(&is_last, 1), runs.move_to(batch);
    send_bytes(batch.data, batch.size);
}

// A run is an array of two, whose shape is wrapped as bytes so that Python can look it up as it is.
void end_run() {
    may_drop = false;
    if (!shape.count) return;
    store(runs.grow(5), ARRAY32, 2, 4), store(runs.grow(5), BYTES32, 5 + shape.size, 4);
    shape.move_to(runs), values.move_to(runs), ++runs.count;
}

void next_run() {
    end_run();
    if (runs.size > BATCH) send_batch(false);
}

// To the run, with its values from `start` in the draft.
void add_call(size_t start, const char* op, const Stack& stack, const Argument* arguments, size_t count) {
    if (shape.count == MAX_RUN) next_run();
    before_latest = {shape.size, values.size, values.count}, may_drop = false;
    values.take(start, count);
    put_array(4), put_text(op), put_bytes(stack.addresses, stack.depth * sizeof *stack.addresses);
    put_array(count);
    for (size_t i = 0; i < count; ++i) put_uint(arguments[i].form);
    put_array(count);
    for (size_t i = 0; i < count; ++i) put_text(arguments[i].keyword);
    shape.take(start, 1);
    ++records;
}

// Each puts an array with something for some of the loops, outermost first.
void put_passes(Loop* loop, uint32_t inner) {
    if (!loop) return put_array(inner);
    put_passes(loop->outer, inner + (loop->passes != 0));
    if (loop->passes) put_uint(loop->passes);
}

void put_uncounted(Loop* loop, uint32_t inner) {
    if (!loop) return put_array(inner);
    put_uncounted(loop->outer, inner + (loop->kind != 0));
    if (loop->kind && !loop->handle) loop->handle = ++loops;
    if (loop->kind) put_array(3), put_uint(loop->handle), put_uint(loop->kind), put_uint(loop->passes);
}

void add_loops(const Stack& stack) {
    size_t start = position();
    const Argument both[] = {{FORM_PLAIN}, {FORM_PLAIN}};
    put_passes(Loop::innermost, 0), put_uncounted(Loop::innermost, 0);
    add_call(start, "loops:moved", stack, both, 2);
}

}  // namespace

size_t open_record() {
    pthread_mutex_lock(&turn);
    return position();
}

void append_record(size_t start, const char* op, const Stack& stack, const Argument* arguments, size_t count) {
    if (Loop::has_moved) Loop::has_moved = false, next_run(), add_loops(stack);
    add_call(start, op, stack, arguments, count);
    pthread_mutex_unlock(&turn);
}

void close_record(size_t start, const char* op, const Argument* arguments, size_t count, void* reply, size_t size) {
    Stack stack;
    stack.depth = 0;
    for (auto frame = static_cast<void**>(__builtin_frame_address(0)); stack.depth < MAX_DEPTH && is_program(frame[1]);) {
        stack.addresses[stack.depth++] = reinterpret_cast<uintptr_t>(frame[1]);
        auto outer = static_cast<void**>(frame[0]);
        if (outer <= frame) break;
        frame = outer;
    }
    pthread_mutex_lock(&turn);
    return_pages();
    append_record(start, op, stack, arguments, count);
    if (!core.blocks) fflush(stdout);  // so that the host's output keeps its place among the kernels'
    if (reply || !core.blocks) flush_records();
    if (reply) receive(reply, size);
    pthread_mutex_unlock(&turn);
}

void drop_if_last() { may_drop = shape.count; }

void flush_records() {
    end_run();
    if (runs.count) send_batch(false);
}

void end_records() {
    return_pages();
    if (may_drop) --shape.count, shape.size = before_latest.shape, values.size = before_latest.values, values.count = before_latest.count;
    Loop::has_moved = false;
    call_at({}, "");
    end_run(), send_batch(true);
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
