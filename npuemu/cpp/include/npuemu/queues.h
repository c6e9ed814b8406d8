// TPipe and its buffers.
#pragma once

namespace npuemu {

// Its Python object is made at first use, so that a queue which a kernel only declares costs nothing.
class Queue {
public:
    template <class T> AscendC::LocalTensor<T> AllocTensor() { return take<T>(".alloc_tensor", dtype<T>); }
    template <class T> void AllocTensor(AscendC::LocalTensor<T>& tensor) { tensor = AllocTensor<T>(); }
    template <class T> bool EnQue(const AscendC::LocalTensor<T>& tensor) { return call(".enque", self(), tensor), true; }
    template <AscendC::TPosition source, AscendC::TPosition target, class T>
    bool EnQue(const AscendC::LocalTensor<T>& tensor) { return call(".enque", self(), tensor, source, target), true; }
    template <class T> AscendC::LocalTensor<T> DeQue() { return take<T>(".deque", dtype<T>); }
    template <class T> void DeQue(AscendC::LocalTensor<T>& tensor) { tensor = AscendC::LocalTensor<T>(keep("calls:deque", self(), tensor)); }
    template <AscendC::TPosition source, AscendC::TPosition target, class T>
    AscendC::LocalTensor<T> DeQue() { return take<T>(".deque", dtype<T>, source, target); }
    template <class T> void FreeTensor(const AscendC::LocalTensor<T>& tensor) { call(".free_tensor", self(), tensor); }
    void FreeAllEvent() { call(".free_all_event", self()); }
    bool VacantInQue() { return ask<bool>(".vacant_in_que", self()); }
    bool HasTensorInQue() { return ask<bool>(".has_tensor_in_que", self()); }
    bool HasIdleBuffer() { return ask<bool>(".has_idle_buffer", self()); }
    int32_t GetTensorCountInQue() { return ask<int32_t>(".get_tensor_count_in_que", self()); }

    Object self() { return object_ ? object_ : object_ = make_(); }

protected:
    constexpr explicit Queue(Object (*make)()) : make_(make) {}
    template <class T, class... A>
    AscendC::LocalTensor<T> take(const char* op, const A&... arguments) { return AscendC::LocalTensor<T>(keep(op, self(), arguments...)); }

private:
    Object (*make_)();
    Object object_;
};

class Arena {
public:
    bool InitBuffer(Queue& queue, uint8_t count, uint32_t length) { return call(".init_buffer", object, queue.self(), count, length), true; }
    bool InitBuffer(Queue& buffer, uint32_t length) { return call(".init_buffer", object, buffer.self(), length), true; }
    bool InitBufPool(Arena& pool, uint32_t length) { return call(".init_buf_pool", object, pool, length), true; }
    bool InitBufPool(Arena& pool, uint32_t length, Arena& shared) { return call(".init_buf_pool", object, pool, length, shared), true; }
    void Reset() { call(".reset", object); }
    void npuemu_put() const { put(object); }

protected:
    Object object;
};

}  // namespace npuemu

namespace AscendC {

template <TPosition source, TPosition target, int32_t depth, auto mask = 0>
struct TQueBind : npuemu::Queue {
    constexpr TQueBind() : Queue([] { return npuemu::keep("TQueBind", source, target, depth, static_cast<bool>(mask)); }) {}
};

template <TPosition position, int32_t depth, auto mask = 0>
struct TQue : npuemu::Queue {
    constexpr TQue() : Queue([] { return npuemu::keep("TQue", position, depth, static_cast<bool>(mask)); }) {}
};

template <TPosition position = TPosition::LCM>
struct TBuf : npuemu::Queue {
    constexpr TBuf() : Queue([] { return npuemu::keep("TBuf", position); }) {}
    template <class T> LocalTensor<T> Get() { return take<T>(".get", npuemu::dtype<T>); }
    template <class T> LocalTensor<T> Get(uint32_t elements) { return take<T>(".get", npuemu::dtype<T>, elements); }
    template <class T>
    LocalTensor<T> GetWithOffset(uint32_t elements, uint32_t offset) { return take<T>(".get_with_offset", elements, offset, npuemu::dtype<T>); }
};

template <TPosition position, uint32_t buffers = 4>
struct TBufPool : npuemu::Arena {
    TBufPool() { object = npuemu::keep("TBufPool", position, buffers); }
};

class TPipe : public npuemu::Arena {
public:
    static inline TPipe* current;

    TPipe() { object = npuemu::keep("calls:new_pipe"), current = this; }
    TPipe(const TPipe&) = delete;
    // At the kernel's end the emulator destroys it, after the libraries have finished.
    ~TPipe() { Destroy(), npuemu::drop_if_last(); }

    void Init() { npuemu::call(".init", object); }
    void Destroy() { npuemu::call(".destroy", object); }
    uint8_t* GetBaseAddr(int8_t position) { return npuemu::ask<uint8_t*>("calls:base_address", object, static_cast<TPosition>(position)); }
    TEventID FetchEventID(HardEvent event) { return npuemu::ask<TEventID>(".fetch_event_id", object, event); }
    template <HardEvent event> TEventID FetchEventID() { return FetchEventID(event); }
    template <HardEvent event> TEventID AllocEventID() { return npuemu::ask<TEventID>(".alloc_event_id", object, event); }
    template <HardEvent event> void ReleaseEventID(TEventID id) { npuemu::call(".release_event_id", object, id, event); }
};

}  // namespace AscendC

inline AscendC::TPipe* GetTPipePtr() {
    if (!AscendC::TPipe::current) npuemu::ask<bool>("get_tpipe_ptr");  // which says what is wrong
    return AscendC::TPipe::current;
}
namespace AscendC {
using ::GetTPipePtr;
}
