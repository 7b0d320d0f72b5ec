#include "python/python_code.h"

#include "base/hash.h"
#include "python/python_objects.h"

struct text {
    const unsigned char *data;
    size_t length;
    size_t width; /* bytes per character */
};

static inline struct text text_of(const struct python_layout *layout, const char *string)
{
    uint32_t state = (uint32_t)int_at(string, layout->object_size + 16U);
    uint32_t bits = state >> layout->unicode_kind_shift;
    bool compact = bits & 8;
    bool ascii = bits & 16;
    const char *data = !compact ? pointer_at(string, layout->unicode_data)
                                : string + (ascii ? layout->ascii_data : layout->unicode_data);
    size_t length = data ? size_at(string, layout->object_size) : 0;
    return (struct text){(const unsigned char *)data, length, bits & 7};
}

static inline struct text text_at(const struct python_layout *layout, const char *holder,
                                  size_t offset)
{
    return text_of(layout, pointer_at(holder, offset));
}

static size_t encode_utf8(uint32_t character, char *out)
{
    /* Python holds the undecodable bytes of a file name as lone surrogates. */
    bool escaped_byte = character >= 0xdc80 && character <= 0xdcff;
    if (character < 0x80 || escaped_byte) {
        out[0] = (char)(character & 0xff);
        return 1;
    }
    size_t size = character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, character >>= 6)
        out[i] = (char)(0x80 | (character & 0x3f));
    out[0] = (char)((0xf00 >> size & 0xff) | character);
    return size;
}

static uint32_t character_at(struct text text, size_t index)
{
    uint32_t character = text.data[index];
    if (text.width == 2 || text.width == 4)
        memcpy(&character, text.data + index * text.width, text.width);
    return character;
}

static void write_utf8(struct text text, char *out, size_t size)
{
    size_t used = 0;
    for (size_t i = 0; i < text.length && used + 4 < size; i++)
        used += encode_utf8(character_at(text, i), out + used);
    out[used] = '\0';
}

void python_code_file(const struct python_layout *layout, const char *code, char *out, size_t size)
{
    write_utf8(text_at(layout, code, layout->code_file), out, size);
}

void python_code_name(const struct python_layout *layout, const char *code, char *out, size_t size)
{
    write_utf8(text_at(layout, code, layout->code_name), out, size);
}

static bool ends_with(struct text text, const char *end)
{
    size_t length = strlen(end);
    if (text.length < length)
        return false;
    for (size_t i = 0; i < length; i++)
        if (character_at(text, text.length - length + i) != (unsigned char)end[i])
            return false;
    return true;
}

bool python_code_file_ends_with(const struct python_layout *layout, const char *code,
                                const char *end)
{
    return ends_with(text_at(layout, code, layout->code_file), end);
}

bool python_code_name_ends_with(const struct python_layout *layout, const char *code,
                                const char *end)
{
    return ends_with(text_at(layout, code, layout->code_name), end);
}

bool python_string_ends_with(const struct python_layout *layout, const char *string,
                             const char *end)
{
    return ends_with(text_of(layout, string), end);
}

uint64_t python_string_hash(const struct python_layout *layout, const char *string)
{
    struct text text = text_of(layout, string);
    return hash_bytes(0, text.data, text.length * text.width);
}

size_t python_code_local_count(const struct python_layout *layout, const char *code)
{
    return (size_t)int_at(code, layout->code_local_count);
}

/* In Python 3.10 the names of free variables and of cells are two more tuples, after those of the
 * locals. */
size_t python_code_variable_count(const struct python_layout *layout, const char *code)
{
    size_t count = python_code_local_count(layout, code);
    for (size_t i = 1; layout->minor == 10 && i <= 2; i++)
        count += python_tuple_size(layout,
                                   pointer_at(code, layout->code_local_names + i * sizeof(void *)));
    return count;
}

void python_code_local_name(const struct python_layout *layout, const char *code, size_t index,
                            char *out, size_t size)
{
    const char *names = pointer_at(code, layout->code_local_names);
    write_utf8(text_at(layout, names, layout->tuple_items + index * sizeof(void *)), out, size);
}

/* Hashes only the last 16 bytes. This runs for every frame of every stack, and paths and qualified
 * names differ mostly at their ends. */
static inline uint64_t hash_end(uint64_t hash, struct text text)
{
    uint64_t end[2] = {0};
    size_t size = text.length * text.width;
    if (size >= sizeof end)
        memcpy(end, text.data + size - sizeof end, sizeof end);
    else
        for (size_t i = 0; i < size; i++)
            end[i / 8] = end[i / 8] << 8 | text.data[i];
    return hash_fold(hash_fold(hash_fold(hash, (uintptr_t)text.data ^ size << 48), end[0]), end[1]);
}

uint64_t python_code_hash(const struct python_layout *layout, const char *code)
{
    const char *line_table = pointer_at(code, layout->code_line_table);
    uint64_t first_line = (uint32_t)int_at(code, layout->code_first_line);
    uint64_t hash = hash_fold((uintptr_t)code, first_line << 40);
    hash = hash_fold(hash ^ (uintptr_t)line_table, size_at(line_table, layout->object_size) << 48);
    hash = hash_end(hash, text_at(layout, code, layout->code_file));
    return hash_end(hash, text_at(layout, code, layout->code_name));
}

/* Line tables are decoded here because PyCode_Addr2Line may lock on free-threaded builds. */

/* 3.10: pairs of (bytes covered, line delta). */
static int32_t line_from_pairs(const uint8_t *at, const uint8_t *end, int32_t line,
                               int32_t instruction)
{
    for (int32_t covered = 0; at + 2 <= end; at += 2) {
        int32_t delta = at[1] < 128 ? at[1] : at[1] - 256;
        bool has_line = delta != INT8_MIN;
        line += has_line ? delta : 0;
        covered += at[0];
        if (covered > 2 * instruction)
            return has_line ? line : 0;
    }
    return 0;
}

static int32_t signed_varint(const uint8_t *at, const uint8_t *end)
{
    uint32_t value = 0;
    for (unsigned shift = 0; at < end && shift < 32; shift += 6) {
        value |= (uint32_t)(*at & 63) << shift;
        if (!(*at++ & 64))
            break;
    }
    return value & 1 ? -(int32_t)(value >> 1) : (int32_t)(value >> 1);
}

/* From 3.11: only an entry's first byte has its top bit set. It holds a form and a length. */
static int32_t line_from_locations(const uint8_t *at, const uint8_t *end, int32_t line,
                                   int32_t instruction)
{
    enum {
        FIRST_ONE_LINE_FORM = 10,
        FIRST_VARINT_FORM = 13,
        NO_LOCATION_FORM = 15,
    };
    for (int32_t covered = 0; at < end; at++) {
        if (!(*at & 0x80))
            continue;
        int32_t form = (*at >> 3) & 15;
        if (form >= FIRST_VARINT_FORM && form != NO_LOCATION_FORM)
            line += signed_varint(at + 1, end);
        else if (form >= FIRST_ONE_LINE_FORM && form != NO_LOCATION_FORM)
            line += form - FIRST_ONE_LINE_FORM;
        covered += (*at & 7) + 1;
        if (covered > instruction)
            return form == NO_LOCATION_FORM ? 0 : line;
    }
    return 0;
}

uint32_t python_code_line(const struct python_layout *layout, const char *code, int32_t instruction)
{
    const char *table = pointer_at(code, layout->code_line_table);
    const uint8_t *start = (const uint8_t *)table + layout->object_size + 16;
    const uint8_t *end = start + size_at(table, layout->object_size);
    int32_t line = int_at(code, layout->code_first_line);
    if (instruction >= 0)
        line = layout->minor == 10 ? line_from_pairs(start, end, line, instruction)
                                   : line_from_locations(start, end, line, instruction);
    return line > 0 ? (uint32_t)line : 0;
}

uint32_t python_code_flags(const struct python_layout *layout, const char *code)
{
    return (uint32_t)int_at(code, layout->code_flags);
}

const char *python_code_instruction(const struct python_layout *layout, const char *code,
                                    int32_t instruction)
{
    const char *first = layout->code_bytes
                            ? pointer_at(code, layout->code_bytes) + layout->object_size + 16
                            : code + layout->code_bytecode;
    return first + 2 * (ptrdiff_t)(instruction > 0 ? instruction : 0);
}
