// Faults. One at a device address borrows that page from the emulator; any other is reported as a crash.
#include <cxxabi.h>
#include <execinfo.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include <exception>

#include "runtime.h"

namespace npuemu {
namespace {

constexpr uintptr_t DEVICE_START = 0x0f0000000000, DEVICE_END = 0x500000000000;  // as in pointers.py
constexpr size_t MAX_PAGES = 256;
constexpr int PATIENCE_SECONDS = 10;

struct Page {
    char *data, *before;
    Stack stack;
};
Page pages[MAX_PAGES];
size_t borrowed;
const size_t page_size = sysconf(_SC_PAGESIZE);

Stack unwind(void* context) {
    void* frames[MAX_DEPTH];
    Stack stack{};
    bool is_exact = false;
    for (int i = 0, count = backtrace(frames, MAX_DEPTH); i < count; ++i) {
        // The frame after the signal's trampoline holds the faulting instruction, and not a return address.
        if (is_program(frames[i])) stack.addresses[stack.depth++] = reinterpret_cast<uintptr_t>(frames[i]) + is_exact;
        is_exact = context && !is_program(frames[i]);
        if (is_exact) context = nullptr;
    }
    return stack;
}

[[noreturn]] void report(const char* cause, uintptr_t address, const char* detail, void* context) {
    return_pages();
    call_at(unwind(context), "crashes:crashed", cause, address, bytes(detail, strlen(detail)));
    if (!core.blocks) fflush(stdout);
    flush_records();
    _exit(1);
}

// Elsewhere a store is taken for a load, which costs a little more and is checked alike.
bool is_store([[maybe_unused]] void* context) {
#ifdef __x86_64__
    return static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_ERR] & 2;
#else
    return false;
#endif
}

void borrow_page(uintptr_t address, void* context) {
    if (borrowed == MAX_PAGES) return_pages();
    Page& page = pages[borrowed];
    page.stack = unwind(context);
    page.data = reinterpret_cast<char*>(address - address % page_size);
    call_at(page.stack, "raw:read_page", Asked{"", page_size}, address, page_size, is_store(context));
    flush_records();
    if (!page.before) page.before = static_cast<char*>(malloc(page_size));
    receive(page.before, page_size);
    if (mmap(page.data, page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED) {
        report("access", address, "", context);
    }
    memcpy(page.data, page.before, page_size);
    ++borrowed;
}

void on_signal(int number, siginfo_t* info, void* context) {
    auto address = reinterpret_cast<uintptr_t>(info->si_addr);
    if (number == SIGVTALRM) {
        pollfd emulator{channel, 0, 0};
        if (poll(&emulator, 1, 0) > 0) _exit(1);  // it has hung up
        static uint64_t seen;
        static int still;
        still = records == seen ? still + 1 : 0, seen = records;
        if (still == PATIENCE_SECONDS) report("silence", PATIENCE_SECONDS, "", context);
    } else if (number == SIGSEGV || number == SIGBUS) {
        bool is_device = DEVICE_START <= address && address < DEVICE_END;
        if (is_device && core.blocks) return borrow_page(address, context);
        bool is_stack = !is_device && address >> 40 && address >> 47 == 0 &&
                        reinterpret_cast<uintptr_t>(environ) - address < 1u << 30;
        report(is_device ? "device-pointer" : is_stack ? "stack" : "access", address, "", context);
    } else {
        report(number == SIGFPE ? "division" : number == SIGABRT ? "abort" : "trap", 0, "", context);
    }
}

void on_exception() {
    if (abi::__cxa_current_exception_type()) {
        try {
            throw;
        } catch (const std::exception& error) {
            report("exception", 0, error.what(), nullptr);
        } catch (...) {
        }
    }
    report("exception", 0, "", nullptr);
}

}  // namespace

// A page is good only until the next call, which may change it or depend on it.
void return_pages() {
    for (size_t count = borrowed, i = borrowed = 0; i < count; ++i) {
        Page& page = pages[i];
        if (memcmp(page.data, page.before, page_size)) {
            call_at(page.stack, "raw:write_page", reinterpret_cast<uintptr_t>(page.data), bytes(page.before, page_size), bytes(page.data, page_size));
        }
        munmap(page.data, page_size);
    }
}

void report_crashes() {
    static char room[1 << 17];
    void* frame;
    backtrace(&frame, 1);  // loads the unwinder, which a handler must not do
    stack_t stack{room, 0, sizeof room};
    sigaltstack(&stack, nullptr);
    struct sigaction action{};
    action.sa_sigaction = on_signal, action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
    const int numbers[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGVTALRM};
    for (int number : numbers) sigaction(number, &action, nullptr);
    std::set_terminate(on_exception);
}

void guard_core() {
    itimerval second{{1, 0}, {1, 0}};
    setitimer(ITIMER_VIRTUAL, &second, nullptr);
    atexit([] { report("exit", 0, "", nullptr); });
}

}  // namespace npuemu

// In place of the C library's, so that a failed assert is a report with its condition.
extern "C" void __assert_fail(const char* condition, const char*, unsigned, const char*) noexcept {
    npuemu::report("assert", 0, condition, nullptr);
}
