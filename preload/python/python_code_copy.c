#include "python/python_code_copy.h"

#include "base/hash.h"
#include "base/own_memory.h"
#include "format/trace_format.h"

enum {
    HEADER_ROOM = 256,
    LINE_TABLE_ROOM = 256 * 1024, /* an instruction that lies past it has no line */
    COMPACT_STRING = 8,
    ASCII_STRING = 16,
    /* In the header of a free-threaded object. The shared count's lowest two bits are flags. */
    LOCAL_REFERENCES = 12,
    SHARED_REFERENCES = 16,
};

struct string_copy {
    char header[HEADER_ROOM];
    char data[4 * TRACE_MAX_STRING];
};

static char code_copy[HEADER_ROOM], line_table[LINE_TABLE_ROOM];
static struct string_copy file, name;

static void set_pointer(char *object, size_t offset, const void *value)
{
    memcpy(object + offset, (const void *)&value, sizeof value);
}

static size_t limit_length(const struct python_layout *layout, char *object, size_t most)
{
    size_t length = size_at(object, layout->object_size);
    length = length < most ? length : most;
    memcpy(object + layout->object_size, &length, sizeof length);
    return length;
}

/* A freed object keeps its type. Its count of references is 0, or has become a link in a list of
 * free blocks. */
static bool is_alive(const struct python_layout *layout, const char *object)
{
    if (layout->free_threaded)
        return int_at(object, LOCAL_REFERENCES) || size_at(object, SHARED_REFERENCES) >> 2;
    return int_at(object, 0) != 0 && (uint16_t)int_at(object, 4) == 0;
}

static uint64_t read_header(const struct python_runtime *python, const char *address, char *header)
{
    const struct python_layout *layout = python->layout;
    size_t size =
        layout->code_bytecode ? layout->code_bytecode : layout->code_line_table + sizeof(void *);
    if (!own_memory_read(header, address, size) ||
        python_type_of(layout, header) != python->code_type || !is_alive(layout, header))
        return 0;
    uint64_t hash =
        hash_fold(size_at(header, layout->code_file), size_at(header, layout->object_size));
    hash = hash_fold(hash, size_at(header, layout->code_name));
    hash = hash_fold(hash, size_at(header, layout->code_line_table));
    hash = hash_fold(hash, (uint32_t)int_at(header, layout->code_flags));
    return hash_fold(hash, (uint32_t)int_at(header, layout->code_first_line)) | 1;
}

/* The copy always has the form of a string that keeps its characters elsewhere. */
static bool copy_string(const struct python_layout *layout, size_t offset, struct string_copy *copy)
{
    const char *string = pointer_at(code_copy, offset);
    size_t state_offset = layout->object_size + 16U;
    if (!own_memory_read(copy->header, string, layout->ascii_data))
        return false;
    uint32_t state = (uint32_t)int_at(copy->header, state_offset);
    uint32_t bits = state >> layout->unicode_kind_shift;
    size_t width = bits & 7;
    const char *data = string + (bits & ASCII_STRING ? layout->ascii_data : layout->unicode_data);
    if (width != 1 && width != 2 && width != 4)
        return false;
    if (!(bits & COMPACT_STRING) &&
        !own_memory_read((void *)&data, string + layout->unicode_data, sizeof data))
        return false;
    state &= ~((uint32_t)COMPACT_STRING << layout->unicode_kind_shift);
    memcpy(copy->header + state_offset, &state, sizeof state);
    set_pointer(copy->header, layout->unicode_data, copy->data);
    set_pointer(code_copy, offset, copy->header);
    size_t length = limit_length(layout, copy->header, sizeof copy->data / width);
    return own_memory_read(copy->data, data, length * width);
}

static bool copy_line_table(const struct python_layout *layout)
{
    const char *table = pointer_at(code_copy, layout->code_line_table);
    size_t start = layout->object_size + 16U;
    set_pointer(code_copy, layout->code_line_table, line_table);
    return own_memory_read(line_table, table, start) &&
           own_memory_read(line_table + start, table + start,
                           limit_length(layout, line_table, sizeof line_table - start));
}

uint64_t python_code_fingerprint(const struct python_runtime *python, const char *address)
{
    char header[HEADER_ROOM];
    return read_header(python, address, header);
}

const char *python_code_copy(const struct python_runtime *python, const char *address,
                             uint64_t *fingerprint)
{
    const struct python_layout *layout = python->layout;
    *fingerprint = read_header(python, address, code_copy);
    bool is_copied = *fingerprint && copy_string(layout, layout->code_file, &file) &&
                     copy_string(layout, layout->code_name, &name) && copy_line_table(layout);
    /* If it is still alive, so were its strings. Otherwise they may be any of the job's data. */
    return is_copied && python_code_fingerprint(python, address) == *fingerprint ? code_copy : NULL;
}
