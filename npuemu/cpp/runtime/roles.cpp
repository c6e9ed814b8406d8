// One executable has two roles. As the host it runs main(). As the device it forks a process for each core's run,
// so that a core has its own globals, starts from the same state each time, and cannot damage the host.
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <iostream>

#include "runtime.h"

namespace npuemu {

Entry entries[2];

namespace {

struct Prepared {
    const char* kernel;
    Entry entry;
    char* closure;
    size_t size, count;
    uint64_t* pointers;
};
thread_local Prepared prepared;
int control = -1;

void* copied(const void* data, size_t size) { return memcpy(malloc(size + 1), data, size); }

void require_launched() {
    if (prepared.kernel) ask<bool>("host:not_launched", prepared.kernel);
}

// The C library has no frame pointers, so printed text has no line of its own.
ssize_t print(void*, const char* text, size_t size) {
    call_at({}, "calls:print_text", bytes(text, size));
    return size;
}

struct Printing : std::streambuf {
    int overflow(int letter) override { return letter == EOF ? 0 : putchar(letter); }
    std::streamsize xsputn(const char* text, std::streamsize size) override { return fwrite(text, 1, size, stdout); }
};

void run_core() {
    struct { Identity identity; uint64_t entry, size; } request;
    guard_core(), disown_handles();
    receive(&request, sizeof request);
    void* closure = aligned_alloc(512, request.size / 512 * 512 + 512);
    receive(closure, request.size);
    core = request.identity;
    (request.entry < 2 ? entries[request.entry] : reinterpret_cast<Entry>(request.entry))(closure);
    end_records();
}

// A channel serves one core after another, each in a process that is forked before it is wanted. Any end but a
// kernel's return closes the channel, which is how the emulator learns of it.
[[noreturn]] void serve_channel() {
    constexpr int RETURNED = 113;
    close(control);
    signal(SIGCHLD, SIG_DFL);
    for (int status;;) {
        pid_t process = fork();
        if (process == 0) run_core(), _exit(RETURNED);
        if (process < 0 || waitpid(process, &status, 0) < 0 || !WIFEXITED(status) || WEXITSTATUS(status) != RETURNED) _exit(0);
    }
}

int next_socket() {
    char byte;
    iovec part{&byte, 1};
    alignas(cmsghdr) char room[CMSG_SPACE(sizeof(int))];
    msghdr message{nullptr, 0, &part, 1, room, sizeof room, 0};
    if (recvmsg(control, &message, 0) <= 0) _exit(0);
    int socket;
    memcpy(&socket, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof socket);
    return socket;
}

int inherited(const char* name) {
    const char* text = getenv(name);
    int socket = text ? atoi(text) : -1;
    unsetenv(name);
    fcntl(socket, F_SETFD, FD_CLOEXEC);
    return socket;
}

// Before the program's own initialisers.
__attribute__((constructor(101))) void connect() {
    channel = inherited("NPUEMU_HOST_SOCKET"), control = inherited("NPUEMU_DEVICE_SOCKET");
    if (channel < 0 && control < 0) {
        fputs("this program runs only under `npuemu run`\n", stderr);
        _exit(2);
    }
    report_crashes();
    if (channel < 0) return;
    atexit(require_launched);
    prctl(PR_SET_PDEATHSIG, SIGKILL);  // a host that makes no call would not notice that the emulator was killed
}

}  // namespace

void prepare(const char* kernel, Entry entry, const void* closure, size_t size, const uint64_t* pointers, size_t count) {
    require_launched();
    prepared = {kernel, entry, static_cast<char*>(copied(closure, size)), size, count,
                static_cast<uint64_t*>(copied(pointers, count * sizeof *pointers))};
}

void launch(int64_t blocks) {
    Prepared ready = prepared;
    prepared = {};
    ask<bool>("host:launch_kernel", ready.kernel, reinterpret_cast<uintptr_t>(ready.entry), bytes(ready.closure, ready.size),
              list(ready.pointers, ready.count), blocks);
    free(ready.closure), free(ready.pointers);
}

// aclrtMemcpy's bytes go in pieces, through a buffer, so that a bad host pointer is a crash at the caller's line.
void copy_to_device(uintptr_t target, const char* source, size_t size) {
    for (size_t done = 0, piece; done < size; done += piece) {
        piece = size - done < 1 << 20 ? size - done : 1 << 20;
        call("host:write", target + done, bytes(source + done, piece));
    }
}

void copy_from_device(char* target, uintptr_t source, size_t size) {
    static thread_local char buffer[1 << 16];
    for (size_t done = 0, piece; done < size; done += piece) {
        piece = size - done < sizeof buffer ? size - done : sizeof buffer;
        record("host:read", buffer, piece, Asked{"", piece}, source + done, piece);
        memcpy(target + done, buffer, piece);
    }
}

}  // namespace npuemu

extern "C" int __real_main(int, char**, char**) __attribute__((weak));

// The linker sends the call of main() here.
extern "C" int __wrap_main(int count, char** arguments, char** environment) {
    using namespace npuemu;
    if (channel >= 0) return __real_main ? __real_main(count, arguments, environment) : ask<bool>("host:no_main");
    signal(SIGCHLD, SIG_IGN);
    stdout = fopencookie(nullptr, "w", {nullptr, print, nullptr, nullptr});
    setvbuf(stdout, nullptr, _IONBF, 0);
    std::cout.rdbuf(new Printing);
    sched_param usual{};
    sched_setscheduler(0, SCHED_BATCH, &usual);  // so that a core which is woken does not push the emulator off its CPU
    for (;; close(channel)) {
        channel = next_socket();
        if (fork() == 0) serve_channel();
    }
}
