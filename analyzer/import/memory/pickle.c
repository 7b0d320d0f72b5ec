/* The stack machine. Python's pickletools module describes each opcode. */
#include <string.h>

#include "base/error.h"
#include "import/memory/pickle_store.h"

enum {
    OPCODE_PROTO = 0x80,
    OLDEST_PROTOCOL = 2,
    NEWEST_PROTOCOL = 5,
    TO_MARK = -1, /* as a count of items */
    /* Memory for a declared length is allocated this much at a time, as the bytes arrive. */
    PIECE_BYTES = 64 * 1024,
    LONGEST_NAME = 80,
};

struct reader {
    Source *source;
    const char *expected;
    GError **error;
    Pickle *pickle;
    guint megabytes;
    struct pickle_area stack, memo; /* of pickle_value */
    gsize memo_count;
    gsize marks[PICKLE_MOST_MARKS + 1]; /* heights of the stack; the first is 0 */
    guint open_marks;
    guint64 offset; /* of the opcode */
    const struct opcode *opcode;
    guint64 operand;
};

struct opcode {
    const char *name;
    gboolean (*run)(struct reader *reader);
    guint operand_bytes; /* the size of the little-endian number that follows it */
    enum pickle_type type;
    int count; /* of the items that it takes, or a constant */
};

static gboolean damaged(const struct reader *reader, const char *what)
{
    return fail(reader->error, "%s is a damaged pickle: %s at byte %" G_GUINT64_FORMAT " %s",
                source_name(reader->source), reader->opcode->name, reader->offset, what);
}

static gboolean too_large(const struct reader *reader)
{
    return fail(reader->error,
                "%s is too large: at byte %" G_GUINT64_FORMAT
                " its values pass the limit of %u MB, or the memory that is free",
                source_name(reader->source), reader->offset, reader->megabytes);
}

static gsize height(const struct reader *reader)
{
    return reader->stack.size / sizeof(pickle_value);
}

/* The number of values above the latest mark. No opcode may use those below it. */
static gsize count_above_mark(const struct reader *reader)
{
    return height(reader) - reader->marks[reader->open_marks];
}

static pickle_value top(const struct reader *reader)
{
    return count_above_mark(reader) ? ((pickle_value *)reader->stack.data)[height(reader) - 1] : 0;
}

static gboolean push(struct reader *reader, pickle_value value)
{
    pickle_value *place = value ? pickle_grow(reader->pickle, &reader->stack, sizeof value) : NULL;
    if (!place)
        return too_large(reader);
    *place = value;
    return TRUE;
}

struct popped {
    const pickle_value *items; /* valid until the next push */
    gsize count;
};

static gboolean pop(struct reader *reader, int count, struct popped *popped)
{
    if (count == TO_MARK && reader->open_marks == 0)
        return damaged(reader, "has no MARK before it");
    popped->count = count == TO_MARK ? count_above_mark(reader) : (gsize)count;
    if (popped->count > count_above_mark(reader))
        return damaged(reader, "has too few values before it");
    if (count == TO_MARK)
        reader->open_marks--;
    reader->stack.size -= popped->count * sizeof(pickle_value);
    popped->items = popped->count ? (pickle_value *)reader->stack.data + height(reader) : NULL;
    return TRUE;
}

static gboolean run_protocol(struct reader *reader)
{
    if (reader->operand < OLDEST_PROTOCOL || reader->operand > NEWEST_PROTOCOL)
        return fail(reader->error, "%s is a pickle of protocol %u, and only %d to %d are read",
                    source_name(reader->source), (guint)reader->operand, OLDEST_PROTOCOL,
                    NEWEST_PROTOCOL);
    return TRUE;
}

/* A frame's length is only a hint for reading ahead. */
static gboolean run_frame(struct reader *reader)
{
    (void)reader;
    return TRUE;
}

static gboolean run_stop(struct reader *reader)
{
    reader->pickle->root = top(reader);
    if (!reader->pickle->root)
        return damaged(reader, "has no value before it");
    return TRUE;
}

static gboolean run_mark(struct reader *reader)
{
    if (reader->open_marks == PICKLE_MOST_MARKS)
        return fail(reader->error, "%s passes the limit of %d nested values, so it is not %s",
                    source_name(reader->source), PICKLE_MOST_MARKS, reader->expected);
    reader->marks[++reader->open_marks] = height(reader);
    return TRUE;
}

/* With no value above it, POP takes the mark. */
static gboolean run_pop(struct reader *reader)
{
    return pop(reader, count_above_mark(reader) ? reader->opcode->count : TO_MARK,
               &(struct popped){0});
}

static gboolean run_duplicate(struct reader *reader)
{
    return top(reader) ? push(reader, top(reader)) : damaged(reader, "has no value before it");
}

static gboolean run_constant(struct reader *reader)
{
    return push(reader,
                pickle_add_integer(reader->pickle, reader->opcode->type, reader->opcode->count));
}

static gint64 sign_extended(guint64 number, guint64 bytes)
{
    guint64 sign = bytes ? (guint64)1 << (8 * bytes - 1) : 0;
    return (gint64)((number ^ sign) - sign);
}

/* Only the 4-byte form is signed. Extending a shorter one from 4 bytes leaves it as it is. */
static gboolean run_integer(struct reader *reader)
{
    return push(reader,
                pickle_add_integer(reader->pickle, PICKLE_INT, sign_extended(reader->operand, 4)));
}

static gboolean run_float(struct reader *reader)
{
    guint64 bits = GUINT64_SWAP_LE_BE(reader->operand);
    double number;
    memcpy(&number, &bits, sizeof number);
    return push(reader, pickle_add_float(reader->pickle, number));
}

static gboolean run_bytes(struct reader *reader)
{
    Pickle *pickle = reader->pickle;
    gsize start = pickle->bytes.size;
    for (guint64 left = reader->operand; left > 0;) {
        gsize size = MIN(left, PIECE_BYTES);
        void *place = pickle_grow(pickle, &pickle->bytes, size);
        if (!place)
            return too_large(reader);
        if (!source_read(reader->source, place, size, reader->error))
            return FALSE;
        left -= size;
    }
    return push(reader, pickle_add_bytes(pickle, reader->opcode->type, start));
}

static gboolean read_number(const struct reader *reader, guint64 bytes, guint64 *number)
{
    guint64 little = 0;
    gboolean is_read = source_read(reader->source, &little, bytes, reader->error);
    *number = GUINT64_FROM_LE(little);
    return is_read;
}

static gboolean run_long(struct reader *reader)
{
    guint64 number;
    if (reader->operand > sizeof number)
        return run_bytes(reader);
    return read_number(reader, reader->operand, &number) &&
           push(reader, pickle_add_integer(reader->pickle, PICKLE_INT,
                                           sign_extended(number, reader->operand)));
}

static gboolean run_new(struct reader *reader)
{
    struct popped popped = {0};
    if (!pop(reader, reader->opcode->count, &popped))
        return FALSE;
    pickle_value container = pickle_add(reader->pickle, reader->opcode->type);
    if (!container || !pickle_append(reader->pickle, container, popped.items, popped.count))
        return too_large(reader);
    return push(reader, container);
}

static gboolean run_extend(struct reader *reader)
{
    struct popped popped = {0};
    if (!pop(reader, reader->opcode->count, &popped))
        return FALSE;
    if (pickle_type(reader->pickle, top(reader)) != reader->opcode->type)
        return damaged(reader, "adds to a value of the wrong type");
    if (reader->opcode->type == PICKLE_DICT && popped.count % 2 != 0)
        return damaged(reader, "has a key with no value");
    if (!pickle_append(reader->pickle, top(reader), popped.items, popped.count))
        return too_large(reader);
    return TRUE;
}

/* Picklers number the memo from 0 or 1, so an index larger than the bytes read so far is damage.
 * Refusing it keeps a small file from allocating a huge memo. */
static gboolean run_put(struct reader *reader)
{
    guint64 index = reader->opcode->operand_bytes ? reader->operand : reader->memo_count;
    if (!top(reader))
        return damaged(reader, "has no value before it");
    if (index > reader->offset)
        return damaged(reader, "has a memo index that is out of range");
    gsize size = (index + 1) * sizeof(pickle_value);
    if (size > reader->memo.size) {
        gsize more = size - reader->memo.size;
        void *place = pickle_grow(reader->pickle, &reader->memo, more);
        if (!place)
            return too_large(reader);
        memset(place, 0, more);
    }
    pickle_value *place = (pickle_value *)reader->memo.data + index;
    if (*place == 0)
        reader->memo_count++;
    *place = top(reader);
    return TRUE;
}

static gboolean run_get(struct reader *reader)
{
    gboolean is_in_range = reader->operand < reader->memo.size / sizeof(pickle_value);
    pickle_value value = is_in_range ? ((pickle_value *)reader->memo.data)[reader->operand] : 0;
    return value ? push(reader, value) : damaged(reader, "refers to a value that is not there");
}

static gboolean refuse_for(const struct reader *reader, const char *reason)
{
    return fail(reader->error,
                "%s is not %s: its pickle has %s at byte %" G_GUINT64_FORMAT
                ", which %s. Only plain data is read, and nothing was run",
                source_name(reader->source), reader->expected, reader->opcode->name, reader->offset,
                reason);
}

static gboolean refuse_import(const struct reader *reader, const char *module, const char *name)
{
    g_autofree char *reason =
        g_strdup_printf("would import %.*s.%.*s", LONGEST_NAME, module, LONGEST_NAME, name);
    return refuse_for(reader, reason);
}

static gboolean refuse_object(struct reader *reader)
{
    return refuse_for(reader, "would make a Python object");
}

/* GLOBAL and INST are followed by two lines: a module and a name. */
static gboolean refuse_global(struct reader *reader)
{
    gsize size;
    const guint8 *next = source_peek(reader->source, &size, NULL);
    g_autofree char *text = g_strndup((const char *)next, MIN(size, 2 * (gsize)LONGEST_NAME));
    g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", 3);
    return g_strv_length(lines) == 3 ? refuse_import(reader, lines[0], lines[1])
                                     : refuse_object(reader);
}

static gboolean refuse_stack_global(struct reader *reader)
{
    struct popped popped = {0};
    if (count_above_mark(reader) < 2 || !pop(reader, 2, &popped) || !popped.items)
        return refuse_object(reader);
    return refuse_import(reader, pickle_bytes(reader->pickle, popped.items[0]),
                         pickle_bytes(reader->pickle, popped.items[1]));
}

static gboolean refuse_outside(struct reader *reader)
{
    return refuse_for(reader, "refers to something outside the file");
}

static gboolean refuse_old(struct reader *reader)
{
    return refuse_for(reader, "belongs to protocol 0");
}

static const struct opcode opcodes[G_MAXUINT8 + 1] = {
    [OPCODE_PROTO] = {"PROTO", run_protocol, .operand_bytes = 1},
    [0x95] = {"FRAME", run_frame, .operand_bytes = 8},
    ['.'] = {"STOP", .run = run_stop},
    ['('] = {"MARK", .run = run_mark},
    ['0'] = {"POP", run_pop, .count = 1},
    ['1'] = {"POP_MARK", run_pop, .count = TO_MARK},
    ['2'] = {"DUP", .run = run_duplicate},

    ['N'] = {"NONE", run_constant, .type = PICKLE_NONE},
    [0x88] = {"NEWTRUE", run_constant, .type = PICKLE_BOOL, .count = TRUE},
    [0x89] = {"NEWFALSE", run_constant, .type = PICKLE_BOOL, .count = FALSE},
    ['K'] = {"BININT1", run_integer, .operand_bytes = 1},
    ['M'] = {"BININT2", run_integer, .operand_bytes = 2},
    ['J'] = {"BININT", run_integer, .operand_bytes = 4},
    ['G'] = {"BINFLOAT", run_float, .operand_bytes = 8},
    [0x8a] = {"LONG1", run_long, 1, .type = PICKLE_BIG_INT},
    [0x8b] = {"LONG4", run_long, 4, .type = PICKLE_BIG_INT},

    [0x8c] = {"SHORT_BINUNICODE", run_bytes, 1, .type = PICKLE_STRING},
    ['X'] = {"BINUNICODE", run_bytes, 4, .type = PICKLE_STRING},
    [0x8d] = {"BINUNICODE8", run_bytes, 8, .type = PICKLE_STRING},
    ['U'] = {"SHORT_BINSTRING", run_bytes, 1, .type = PICKLE_STRING},
    ['T'] = {"BINSTRING", run_bytes, 4, .type = PICKLE_STRING},
    ['C'] = {"SHORT_BINBYTES", run_bytes, 1, .type = PICKLE_BYTES},
    ['B'] = {"BINBYTES", run_bytes, 4, .type = PICKLE_BYTES},
    [0x8e] = {"BINBYTES8", run_bytes, 8, .type = PICKLE_BYTES},
    [0x96] = {"BYTEARRAY8", run_bytes, 8, .type = PICKLE_BYTES},

    [')'] = {"EMPTY_TUPLE", run_new, .type = PICKLE_TUPLE},
    [0x85] = {"TUPLE1", run_new, .type = PICKLE_TUPLE, .count = 1},
    [0x86] = {"TUPLE2", run_new, .type = PICKLE_TUPLE, .count = 2},
    [0x87] = {"TUPLE3", run_new, .type = PICKLE_TUPLE, .count = 3},
    ['t'] = {"TUPLE", run_new, .type = PICKLE_TUPLE, .count = TO_MARK},
    [']'] = {"EMPTY_LIST", run_new, .type = PICKLE_LIST},
    ['a'] = {"APPEND", run_extend, .type = PICKLE_LIST, .count = 1},
    ['e'] = {"APPENDS", run_extend, .type = PICKLE_LIST, .count = TO_MARK},
    ['}'] = {"EMPTY_DICT", run_new, .type = PICKLE_DICT},
    ['s'] = {"SETITEM", run_extend, .type = PICKLE_DICT, .count = 2},
    ['u'] = {"SETITEMS", run_extend, .type = PICKLE_DICT, .count = TO_MARK},
    [0x8f] = {"EMPTY_SET", run_new, .type = PICKLE_SET},
    [0x90] = {"ADDITEMS", run_extend, .type = PICKLE_SET, .count = TO_MARK},
    [0x91] = {"FROZENSET", run_new, .type = PICKLE_SET, .count = TO_MARK},

    [0x94] = {"MEMOIZE", .run = run_put},
    ['q'] = {"BINPUT", run_put, .operand_bytes = 1},
    ['r'] = {"LONG_BINPUT", run_put, .operand_bytes = 4},
    ['h'] = {"BINGET", run_get, .operand_bytes = 1},
    ['j'] = {"LONG_BINGET", run_get, .operand_bytes = 4},

    ['c'] = {"GLOBAL", .run = refuse_global},
    ['i'] = {"INST", .run = refuse_global},
    [0x93] = {"STACK_GLOBAL", .run = refuse_stack_global},
    ['R'] = {"REDUCE", .run = refuse_object},
    ['b'] = {"BUILD", .run = refuse_object},
    ['o'] = {"OBJ", .run = refuse_object},
    [0x81] = {"NEWOBJ", .run = refuse_object},
    [0x92] = {"NEWOBJ_EX", .run = refuse_object},
    [0x82] = {"EXT1", .run = refuse_object},
    [0x83] = {"EXT2", .run = refuse_object},
    [0x84] = {"EXT4", .run = refuse_object},
    ['P'] = {"PERSID", .run = refuse_outside},
    ['Q'] = {"BINPERSID", .run = refuse_outside},
    [0x97] = {"NEXT_BUFFER", .run = refuse_outside},
    [0x98] = {"READONLY_BUFFER", .run = refuse_outside},
    ['I'] = {"INT", .run = refuse_old},
    ['L'] = {"LONG", .run = refuse_old},
    ['F'] = {"FLOAT", .run = refuse_old},
    ['S'] = {"STRING", .run = refuse_old},
    ['V'] = {"UNICODE", .run = refuse_old},
    ['l'] = {"LIST", .run = refuse_old},
    ['d'] = {"DICT", .run = refuse_old},
    ['p'] = {"PUT", .run = refuse_old},
    ['g'] = {"GET", .run = refuse_old},
};

static gboolean run_next(struct reader *reader)
{
    guint64 code;
    reader->offset = source_offset(reader->source);
    if (!read_number(reader, 1, &code))
        return FALSE;
    reader->opcode = &opcodes[code];
    if (!reader->opcode->run)
        return fail(reader->error,
                    "%s is a damaged pickle: 0x%02x at byte %" G_GUINT64_FORMAT " is no opcode",
                    source_name(reader->source), (guint)code, reader->offset);
    return read_number(reader, reader->opcode->operand_bytes, &reader->operand) &&
           reader->opcode->run(reader);
}

gboolean pickle_begins(const guint8 *start, gsize size)
{
    return size > 0 && start[0] == OPCODE_PROTO;
}

Pickle *pickle_read(Source *source, guint megabytes, const char *expected, GError **error)
{
    struct reader reader = {source, expected, error, pickle_new(megabytes), .megabytes = megabytes};
    if (!reader.pickle) {
        too_large(&reader);
        return NULL;
    }
    while (!reader.pickle->root && run_next(&reader))
        continue;
    g_free(reader.stack.data);
    g_free(reader.memo.data);
    if (!reader.pickle->root)
        g_clear_pointer(&reader.pickle, pickle_free);
    return reader.pickle;
}
