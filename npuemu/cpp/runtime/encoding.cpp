// Writing values as MessagePack.
#include "runtime.h"

namespace npuemu {

Buffer draft;

namespace {

void put_number(uint8_t marker, uint64_t value, int width) { store(draft.grow(1 + width), marker, value, width); }

void put_run(uint8_t marker, const void* data, size_t size) {
    put_number(marker, size, 4);
    draft.add(data, size);
}

}  // namespace

void store(char* place, uint8_t marker, uint64_t value, int width) {
    place[0] = marker;
    for (int i = width; i; --i, value >>= 8) place[i] = value;
}

void put_nil() { put_number(0xc0, 0, 0); }
void put_bool(bool value) { put_number(0xc2 + value, 0, 0); }
void put_uint(uint64_t value) { value < 128 ? put_number(value, 0, 0) : put_number(0xcf, value, 8); }
void put_int(int64_t value) { value < 0 ? put_number(0xd3, value, 8) : put_uint(value); }
void put_float(double value) { put_number(0xcb, __builtin_bit_cast(uint64_t, value), 8); }
void put_text(const char* text) { text ? put_run(TEXT32, text, strlen(text)) : put_nil(); }
void put_bytes(const void* data, size_t size) { put_run(BYTES32, data, size); }
void put_array(uint32_t items) { items < 16 ? put_number(0x90 + items, 0, 0) : put_number(ARRAY32, items, 4); }
void put_map(uint32_t pairs) { pairs < 16 ? put_number(0x80 + pairs, 0, 0) : put_number(0xdf, pairs, 4); }
void put_tag(Tag tag, uint32_t items) { put_array(1 + items), put_uint(tag); }

// `members` is the text of an enum's body. A member set to another's name must directly follow that one.
void put_member(const char* members, int64_t value) {
    int64_t number = -1;
    for (const char* name = members; *(name += strspn(name, ", "));) {
        size_t length = strcspn(name, " =,");
        const char* after = name + length + strspn(name + length, " ");
        char* end = nullptr;
        int64_t given = *after == '=' ? strtoll(after + 1, &end, 0) : number + 1;
        if (end != after + 1) number = given;
        if (number == value) return put_run(TEXT32, name, length);
        name = after + strcspn(after, ",");
    }
    put_int(value);
}

size_t open_constant() {
    draft.grow(5);
    return draft.size;
}

void close_constant(size_t start) { store(draft.data + start - 5, BYTES32, draft.size - start, 4); }

size_t position() { return draft.size; }

Form form_at(size_t start) {
    uint8_t marker = draft.data[start];
    return marker == BYTES32 ? FORM_CONSTANT : marker >> 4 == 9 || marker == ARRAY32 ? FORM_TAGGED : FORM_PLAIN;
}

}  // namespace npuemu
