#include "records.h"

#include <glib/gstdio.h>
#include <string.h>

#include "trace/trace.h"

enum {
    MOST_FILES = 4,
    LONGEST_RUN = 64,
    TYPES_TRIED = 28, /* a few more than there are */
};

GArray *pieces_of(const char *input, gsize size)
{
    GArray *pieces = g_array_new(FALSE, FALSE, sizeof(struct piece));
    struct record_header header;
    for (gsize at = 0; size - at >= sizeof header; at += header.size) {
        struct piece piece = {0};
        memcpy(&header, input + at, sizeof header);
        if (size - at >= sizeof(struct trace_header) && memcmp(input + at, TRACE_MAGIC, 8) == 0) {
            header.size = piece.strings_size = sizeof(struct trace_header);
        } else if (header.size >= sizeof header + header.fixed_size && header.size <= size - at) {
            piece = (struct piece){header.type, header.fixed_size, {0}, 0, NULL};
            memcpy(piece.fields, input + at + sizeof header, header.fixed_size);
            piece.strings_size = (guint16)(header.size - sizeof header - header.fixed_size);
        } else {
            break;
        }
        piece.strings = input + at + header.size - piece.strings_size;
        g_array_append_val(pieces, piece);
    }
    return pieces;
}

GByteArray *pieces_join(const GArray *pieces)
{
    GByteArray *joined = g_byte_array_new();
    for (guint i = 0; i < pieces->len; i++) {
        const struct piece *piece = &g_array_index(pieces, struct piece, i);
        struct record_header header = {sizeof header + piece->fixed_size + piece->strings_size,
                                       piece->type, piece->fixed_size};
        if (piece->type)
            g_byte_array_append(joined, (const guint8 *)&header, sizeof header);
        g_byte_array_append(joined, piece->fields, piece->fixed_size);
        g_byte_array_append(joined, (const guint8 *)piece->strings, piece->strings_size);
    }
    return joined;
}

GBytes *job_input(const char *folder)
{
    g_autoptr(GPtrArray) paths = trace_list(folder, NULL);
    GByteArray *input = g_byte_array_new();
    for (guint i = 0; i < paths->len; i++) {
        g_autoptr(GBytes) file = committed_file(paths->pdata[i]);
        g_byte_array_append(input, g_bytes_get_data(file, NULL), (guint)g_bytes_get_size(file));
    }
    return g_byte_array_free_to_bytes(input);
}

void job_write(const char *input, gsize size)
{
    for (guint i = 0; i < MOST_FILES; i++) {
        g_autofree char *name = g_strdup_printf("%u" TRACE_SUFFIX, i);
        const char *next = size ? memmem(input + 1, size - 1, TRACE_MAGIC, 8) : NULL;
        gsize length = next ? (gsize)(next - input) : size;
        const char *path = scratch_write(name, input, length);
        if (i > 0 && length == 0)
            g_remove(path);
        input = next;
        size -= length;
    }
}

/* Each type is as likely as any other, however few records it has. */
static guint pick_piece(const GArray *pieces, GRand *random)
{
    guint start = pick(random, pieces->len);
    guint type = pick(random, 2) ? RECORD_EVENT : pick(random, TYPES_TRIED);
    for (guint i = 0; i < pieces->len; i++)
        if (g_array_index(pieces, struct piece, (start + i) % pieces->len).type == type)
            return (start + i) % pieces->len;
    return start;
}

static gboolean are_alike(const struct piece *a, const struct piece *b)
{
    const size_t kind = offsetof(struct event_record, kind);
    return a->type == b->type && (a->type != RECORD_EVENT || a->fields[kind] == b->fields[kind]);
}

/* Findings are about what every step does, so a change mostly goes to all records of a kind. */
static void change_field(GArray *pieces, guint index, GRand *random)
{
    const struct piece chosen = g_array_index(pieces, struct piece, index);
    guint width = 1U << pick(random, 4), reach = pick(random, 2) ? 64 : MAX(chosen.fixed_size, 1);
    guint offset = pick(random, MIN(reach, 128)) & ~(width - 1), period = 1 + pick(random, 2);
    guint64 number = pick_number(random), growth = pick(random, 4) ? 0 : pick_number(random);
    guint first = pick(random, 2) ? 0 : index, end = pick(random, 3) ? pieces->len : index + 1;
    for (guint i = first, seen = 0; i < end && chosen.type; i++) {
        struct piece *piece = &g_array_index(pieces, struct piece, i);
        if (!are_alike(piece, &chosen) || seen++ % period)
            continue;
        memcpy(piece->fields + offset, &number, width);
        piece->fixed_size = (guint8)MAX(piece->fixed_size, offset + width);
        number += growth;
    }
}

static GString *change_strings(struct piece *piece, GRand *random)
{
    GString *strings = g_string_new_len(piece->strings, MIN(piece->strings_size, 8192));
    gsize start = pick(random, 2) ? 0 : pick(random, strings->len);
    if (piece->type == RECORD_TOTALS) { /* which has its struct there, and most of it unused */
        guint64 number = pick_number(random);
        start = pick(random, MIN(strings->len, offsetof(struct totals_record, rows[3]))) & ~1U;
        g_string_overwrite_len(strings, start, (const char *)&number, 1 << pick(random, 4));
    } else {
        g_string_erase(strings, (gssize)start,
                       pick(random, 2) * (gssize)strlen(strings->str + start));
        g_string_insert(strings, (gssize)start, pick_text(random));
    }
    piece->strings = strings->str;
    piece->strings_size = (guint16)strings->len;
    return strings;
}

/* Those that nothing refers to by number, so that the rest stays valid without them. */
static gboolean is_free_standing(const struct piece *piece)
{
    const guint32 types = 1U << RECORD_EVENT | 1U << RECORD_TALLY | 1U << RECORD_HOOK_TALLY |
                          1U << RECORD_HOOK_SCAN | 1U << RECORD_MEMORY | 1U << RECORD_JOB |
                          1U << RECORD_COUNTED_TALLY | 1U << RECORD_BLOCK;
    return piece->type < 32 && types >> piece->type & 1;
}

static void repeat_or_drop(GArray *pieces, guint index, GRand *random)
{
    g_autoptr(GArray) run = g_array_new(FALSE, FALSE, sizeof(struct piece));
    guint end = index + 1 + pick(random, pick(random, 2) ? LONGEST_RUN : 2);
    for (guint i = MIN(end, pieces->len); i-- > index;) {
        if (is_free_standing(&g_array_index(pieces, struct piece, i))) {
            g_array_prepend_val(run, g_array_index(pieces, struct piece, i));
            g_array_remove_index(pieces, i);
        }
    }
    end = MIN(end - run->len, pieces->len);
    for (guint copies = pick(random, 2) ? 0 : pick(random, 20); copies > 0; copies--)
        g_array_insert_vals(pieces, end, run->data, run->len);
}

void mutate_records(GByteArray *input, GRand *random)
{
    g_autoptr(GArray) pieces = pieces_of((const char *)input->data, input->len);
    g_autoptr(GString) strings = NULL;
    if (pieces->len == 0)
        return;
    guint index = pick_piece(pieces, random), choice = pick(random, 10);
    struct piece piece = g_array_index(pieces, struct piece, index);
    choice = piece.type == RECORD_TOTALS ? 8 : choice;
    if (choice < 6) {
        change_field(pieces, index, random);
    } else if (choice < 8) {
        repeat_or_drop(pieces, index, random);
    } else if (choice < 9 && piece.type) {
        strings = change_strings(&g_array_index(pieces, struct piece, index), random);
    } else if (piece.type) {
        piece.type = pick(random, 2) ? piece.type : (guint8)(1 + pick(random, TYPES_TRIED));
        g_array_insert_val(pieces, index + pick(random, pieces->len - index), piece);
    }
    g_autoptr(GByteArray) joined = pieces_join(pieces);
    replace_range(input, 0, input->len, joined->data, joined->len);
}
