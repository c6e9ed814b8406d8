// A tensor here is a way to name one to the emulator: a pointer or a handle, and an offset from it.
#pragma once

namespace AscendC {

struct ShapeInfo {
    uint8_t shapeDim = 0, originalShapeDim = 0;
    uint32_t shape[K_MAX_DIM] = {}, originalShape[K_MAX_DIM] = {};
    DataFormat dataFormat = DataFormat::ND;

    ShapeInfo() = default;
    ShapeInfo(uint8_t dim, const uint32_t sides[], DataFormat format = DataFormat::ND) : ShapeInfo(dim, sides, dim, sides, format) {}
    ShapeInfo(uint8_t dim, const uint32_t sides[], uint8_t originalDim, const uint32_t originalSides[], DataFormat format)
        : shapeDim(dim), originalShapeDim(originalDim), dataFormat(format) {
        for (int i = 0; i < dim && i < K_MAX_DIM; ++i) shape[i] = sides[i];
        for (int i = 0; i < originalDim && i < K_MAX_DIM; ++i) originalShape[i] = originalSides[i];
    }
    void npuemu_put() const {
        using namespace npuemu;
        put(made("calls:shape_info", list(shape, shapeDim), list(originalShape, originalShapeDim), dataFormat));
    }
};

inline uint64_t GetShapeSize(const ShapeInfo& info) { return npuemu::ask<uint64_t>("get_shape_size", info); }

}  // namespace AscendC

namespace npuemu {

// What `tensor(i)` gives, so that reading and assigning it are GetValue and SetValue.
// `auto v = tensor(i)` copies the element on a chip, and this here. Uses that could tell the two apart are refused.
template <class Tensor, class T>
struct Place {
    Tensor tensor;
    uint64_t index, made_at = streamed;

    T read() const&& { return tensor.GetValue(index); }
    T read() const& {
        if (made_at != streamed) refuse();
        return tensor.GetValue(index);
    }
    operator T() const&& { return std::move(*this).read(); }
    operator T() const& { return read(); }
    template <class U, std::enable_if_t<is_float16<T> && std::is_arithmetic_v<U>, int> = 0>
    explicit operator U() const { return static_cast<U>(read()); }

    T operator=(T value) const&& { return tensor.SetValue(index, value), value; }
    T operator=(T value) const& { return refuse(), value; }
    T operator=(const Place& other) const&& { return std::move(*this) = other.read(); }
    T operator=(const Place&) const& { return *this = T(); }
#define NPUEMU_UPDATE(op)                                            \
    template <class U>                                               \
    T operator op(const U& other) const&& {                          \
        auto operand = plain(other);                                 \
        T value = tensor.GetValue(index);                            \
        return std::move(*this) = (value op operand);                \
    }                                                                \
    template <class U> T operator op(const U&) const& { return *this = T(); }
    NPUEMU_UPDATE(+=) NPUEMU_UPDATE(-=) NPUEMU_UPDATE(*=) NPUEMU_UPDATE(/=) NPUEMU_UPDATE(%=)
    NPUEMU_UPDATE(&=) NPUEMU_UPDATE(|=) NPUEMU_UPDATE(^=) NPUEMU_UPDATE(<<=) NPUEMU_UPDATE(>>=)
#undef NPUEMU_UPDATE
    T operator++() const&& { return std::move(*this) += 1; }
    T operator--() const&& { return std::move(*this) -= 1; }
    T operator++(int) const&& { T old = tensor.GetValue(index); return std::move(*this) = old + 1, old; }
    T operator--(int) const&& { T old = tensor.GetValue(index); return std::move(*this) = old - 1, old; }

private:
    static void refuse() { unsupported("an `auto` variable that holds tensor(i) across other calls; write its type, or use GetValue"); }
};
template <class Tensor, class T> inline constexpr bool is_place<Place<Tensor, T>> = true;

struct View {
    int64_t bits = 0;  // from the pointer or the handle's tensor
    AscendC::ShapeInfo shape;

    void SetShapeInfo(const AscendC::ShapeInfo& info) { shape = info; }
    AscendC::ShapeInfo GetShapeInfo() const { return shape; }
    void put_shape() const { shape.shapeDim ? put(shape) : put_nil(); }
};

}  // namespace npuemu

namespace AscendC {

template <class T>
class GlobalTensor : public npuemu::View {
public:
    using PrimType = T;

    void SetGlobalBuffer(__gm__ T* buffer) { SetGlobalBuffer(buffer, UNSIZED); }
    void SetGlobalBuffer(__gm__ T* buffer, uint64_t elements) {
        pointer_ = reinterpret_cast<uintptr_t>(buffer), elements_ = elements, bits = 0, isBound_ = true;
        mode_ = CacheMode::CACHE_MODE_NORMAL;
    }
    template <CacheRwMode rwMode = CacheRwMode::RW>
    void SetL2CacheHint(CacheMode mode) {
        if (mode_ != CacheMode::CACHE_MODE_NORMAL && rwMode != CacheRwMode::RW && rwMode != rwMode_) {
            if (mode == mode_) rwMode_ = CacheRwMode::RW;
            else if (mode != CacheMode::CACHE_MODE_NORMAL) mode_ = mode, rwMode_ = rwMode;
            else rwMode_ = rwMode == CacheRwMode::READ ? CacheRwMode::WRITE : CacheRwMode::READ;
        } else mode_ = mode, rwMode_ = rwMode;
    }

    GlobalTensor operator[](uint64_t offset) const {
        GlobalTensor view = *this;
        view.bits += offset * npuemu::element_bits<T>, view.shape.shapeDim = 0;
        return view;
    }
    npuemu::Place<GlobalTensor, T> operator()(uint64_t index) const { return {*this, index}; }
    std::remove_cv_t<T> GetValue(uint64_t index) const { return npuemu::ask<std::remove_cv_t<T>>(".get_value", *this, static_cast<int64_t>(index)); }
    void SetValue(uint64_t index, T value) const { npuemu::call(".set_value", *this, static_cast<int64_t>(index), value); }
    __gm__ T* GetPhyAddr(uint64_t offset = 0) const { return reinterpret_cast<T*>(pointer_ + (*this)[offset].bits / 8); }
    uint64_t GetSize() const { return npuemu::ask<uint64_t>(".get_size", *this); }

    void npuemu_put() const { npuemu::put_tag(npuemu::GLOBAL, 3), put_buffer(), npuemu::put_int(bits), put_shape(); }
    npuemu::Form npuemu_put_argument() const {
        using namespace npuemu;
        if (!isBound_ || bits % 8 || shape.shapeDim) return put_whole(*this);
        return put_array(2), put_buffer(), put_int(bits / 8), FORM_GLOBAL_AT;
    }

private:
    void put_buffer() const {
        using namespace npuemu;
        size_t start = open_constant();
        put_array(5), isBound_ ? put_uint(pointer_) : put_nil(), put_text(element_name<T>());
        elements_ == UNSIZED ? put_nil() : put_uint(elements_);
        mode_ == CacheMode::CACHE_MODE_NORMAL ? (put_nil(), put_nil()) : (put(mode_), put(rwMode_));
        close_constant(start);
    }

    static constexpr uint64_t UNSIZED = ~0ull;
    uintptr_t pointer_ = 0;
    uint64_t elements_ = UNSIZED;
    bool isBound_ = false;
    CacheMode mode_ = CacheMode::CACHE_MODE_NORMAL;
    CacheRwMode rwMode_ = CacheRwMode::RW;
};

template <class T>
class LocalTensor : public npuemu::View {
public:
    using PrimType = T;

    LocalTensor() = default;
    explicit LocalTensor(npuemu::Object tensor) : base_(tensor) {}
    LocalTensor(TPosition position, uint32_t address, uint32_t elements)
        : base_(npuemu::keep("LocalTensor", npuemu::dtype<T>, position, address, elements)) {}

    // On-chip addresses have 32 bits, so an offset that has wrapped goes backwards.
    LocalTensor operator[](uint32_t offset) const {
        LocalTensor view = *this;
        view.bits += static_cast<int32_t>(offset) * npuemu::element_bits<T>, view.shape.shapeDim = 0;
        return view;
    }
    template <class U>
    LocalTensor<U> ReinterpretCast() const {
        LocalTensor<U> view;
        view.base_ = base_, view.bits = bits, view.end_ = end_, view.isCast_ = true;
        return view;
    }
    npuemu::Place<LocalTensor, T> operator()(uint32_t index) const { return {*this, index}; }
    T GetValue(uint32_t index) const { return npuemu::ask<T>(".get_value", *this, static_cast<int32_t>(index)); }
    template <class S = T>
    void SetValue(uint32_t index, S value) const { npuemu::call(".set_value", *this, static_cast<int32_t>(index), static_cast<T>(value)); }

    uint64_t GetPhyAddr(uint32_t offset = 0) const { return npuemu::ask<uint64_t>("calls:local_address", (*this)[offset]); }
    uint32_t GetSize() const { return npuemu::ask<uint32_t>(".get_size", *this); }
    uint32_t GetLength() const { return npuemu::ask<uint32_t>(".get_length", *this); }
    void SetSize(uint32_t elements) { end_ = (bits + elements * npuemu::element_bits<T>) / 8; }
    void SetBufferLen(uint32_t length) { end_ = bits / 8 + length; }
    int32_t GetPosition() const { return npuemu::ask<int32_t>(".get_position", *this); }
    void SetUserTag(int32_t tag) { npuemu::call(".set_user_tag", *this, tag); }
    int32_t GetUserTag() const { return npuemu::ask<int32_t>(".get_user_tag", *this); }
    void Print() const { Print(GetSize()); }
    void Print(uint32_t elements) const { npuemu::call(".print", *this, elements); }
    int32_t ToFile(const char* name) const { return npuemu::ask<int32_t>("calls:to_file", *this, npuemu::bytes(name, strlen(name))); }
    template <class Text, class = decltype(&Text::c_str)>  // a std::string, without the cost of its header
    int32_t ToFile(const Text& name) const { return ToFile(name.c_str()); }
    template <class S>
    void SetAddrWithOffset(const LocalTensor<S>& source, uint32_t offset) {
        *this = LocalTensor(npuemu::keep("calls:moved", npuemu::dtype<T>, source, offset));
    }

    void npuemu_put() const {
        using namespace npuemu;
        if (is_only_moved() && !bits) return put(base_.object());
        put_tag(LOCAL, 5), put(base_.object()), put_text(element_name<T>()), put_int(bits);
        end_ < 0 ? put_nil() : put_int(end_), put_shape();
    }
    npuemu::Form npuemu_put_argument() const {
        using namespace npuemu;
        if (!is_only_moved() || bits % 8) return put_whole(*this);
        if (!bits) return base_.object().npuemu_put_argument();
        return put_array(2), put_handle(base_.object().handle), put_int(bits / 8), FORM_LOCAL_AT;
    }

private:
    bool is_only_moved() const { return base_.object() && !isCast_ && end_ < 0 && !shape.shapeDim; }

    template <class> friend class LocalTensor;
    npuemu::Counted base_;
    bool isCast_ = false;
    int64_t end_ = -1;  // in bytes from the handle's tensor, once a size has been set
};

template <Hardware hard = Hardware::UB>
class LocalMemAllocator {
    static constexpr TPosition USUAL = hard == Hardware::UB    ? TPosition::VECCALC
                                       : hard == Hardware::L1  ? TPosition::A1
                                       : hard == Hardware::L0A ? TPosition::A2
                                       : hard == Hardware::L0B ? TPosition::B2
                                       : hard == Hardware::L0C ? TPosition::CO1
                                                               : TPosition::C2;
    npuemu::Object allocator_ = npuemu::keep("LocalMemAllocator", hard);

public:
    template <TPosition position, class T>
    LocalTensor<T> Alloc(uint32_t elements) { return LocalTensor<T>(npuemu::keep(".alloc", allocator_, position, npuemu::dtype<T>, elements)); }
    template <TPosition position, class T, uint32_t elements> LocalTensor<T> Alloc() { return Alloc<position, T>(elements); }
    template <class T> LocalTensor<T> Alloc(uint32_t elements) { return Alloc<USUAL, T>(elements); }
    template <class T, uint32_t elements> LocalTensor<T> Alloc() { return Alloc<USUAL, T>(elements); }
    uint32_t GetCurAddr() const { return npuemu::ask<uint32_t>(".get_cur_addr", allocator_); }
};

}  // namespace AscendC
