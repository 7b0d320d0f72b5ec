#include "base/text.h"

#include <string.h>

#include "base/containers.h"

static gboolean is_unprintable(gunichar character)
{
    GUnicodeType type = g_unichar_type(character);
    /* XML forbids U+FFFE and U+FFFF. */
    return character == 0xfffe || character == 0xffff || type == G_UNICODE_CONTROL ||
           type == G_UNICODE_FORMAT || type == G_UNICODE_LINE_SEPARATOR ||
           type == G_UNICODE_PARAGRAPH_SEPARATOR;
}

static char *escape(const char *bytes, gboolean controls_too)
{
    GString *out = g_string_new(NULL);
    for (const char *at = bytes; *at;) {
        gunichar character = g_utf8_get_char_validated(at, -1);
        if (g_unichar_validate(character) && !(controls_too && is_unprintable(character))) {
            g_string_append_unichar(out, character);
            at = g_utf8_next_char(at);
        } else {
            g_string_append_printf(out, "\\x%02x", (guchar)*at++);
        }
    }
    return g_string_free(out, FALSE);
}

char *text_valid(const char *bytes)
{
    return g_utf8_validate(bytes, -1, NULL) ? g_strdup(bytes) : escape(bytes, FALSE);
}

char *text_printable(const char *bytes)
{
    return escape(bytes, TRUE);
}

const char *text_intern(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *valid = text_valid(text);
    return g_intern_string(valid);
}

char *text_bytes(double bytes)
{
    static const char *const units[] = {"B", "KB", "MB", "GB", "TB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < G_N_ELEMENTS(units); unit++)
        bytes /= 1024;
    gboolean whole = bytes >= 100 || bytes == (double)(int)bytes;
    return g_strdup_printf("%.*f %s", whole ? 0 : 1, bytes, units[unit]);
}

char *text_flops(double flops)
{
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P", "E"};
    gsize prefix = 0;
    for (; flops >= 999.5 && prefix + 1 < G_N_ELEMENTS(prefixes); prefix++)
        flops /= 1000;
    return g_strdup_printf("%.3g %sFLOP", flops, prefixes[prefix]);
}

const char *text_thousands(guint64 number)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%" G_GUINT64_FORMAT, number);
    for (gssize at = (gssize)text->len - 3; at > 0; at -= 3)
        g_string_insert_c(text, at, ',');
    return g_intern_string(text->str);
}

char *text_number(double value)
{
    return value >= 10 ? g_strdup_printf("%.0f", value) : g_strdup_printf("%.2g", value);
}

const char *text_share(double share)
{
    if (share < 0.01)
        return g_intern_static_string("under 1%");
    return share > 0.99 ? g_intern_static_string("over 99%") : text_intern("%.0f%%", 100 * share);
}

static int compare_ints(const void *left, const void *right)
{
    return COMPARE(*(const int *)left, *(const int *)right);
}

char *text_ranges(GArray *numbers)
{
    g_array_sort(numbers, compare_ints);
    if (numbers->len == 0 || g_array_index(numbers, int, 0) < 0)
        return NULL;
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < numbers->len; i++) {
        int first = g_array_index(numbers, int, i);
        while (i + 1 < numbers->len &&
               g_array_index(numbers, int, i + 1) - g_array_index(numbers, int, i) <= 1)
            i++;
        g_string_append_printf(text, "%s%d", text->len ? ", " : "", first);
        if (g_array_index(numbers, int, i) > first)
            g_string_append_printf(text, "-%d", g_array_index(numbers, int, i));
    }
    return g_string_free(text, FALSE);
}

const char *text_interned_ranges(GArray *numbers)
{
    g_autofree char *text = text_ranges(numbers);
    return g_intern_string(text);
}

gboolean text_ranges_hold(const char *ranges, guint number)
{
    for (const char *at = ranges; at;) {
        char *end;
        guint64 first = g_ascii_strtoull(at, &end, 10);
        guint64 last = *end == '-' ? g_ascii_strtoull(end + 1, NULL, 10) : first;
        if (first <= number && number <= last)
            return TRUE;
        const char *comma = strchr(at, ',');
        at = comma ? comma + 1 : NULL;
    }
    return FALSE;
}

const char *text_rank_noun(const char *ranges)
{
    return strpbrk(ranges, ",-") ? "ranks" : "rank";
}

const char *text_plural(guint64 count)
{
    return count == 1 ? "" : "s";
}

gboolean text_has_word(const char *words, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = words; length > 0 && (at = strstr(at, word)); at++)
        if ((at == words || at[-1] == ' ') && (at[length] == ' ' || at[length] == '\0'))
            return TRUE;
    return FALSE;
}

size_t text_edit_distance(const char *a, const char *b)
{
    size_t length = strlen(b);
    g_autofree size_t *row = g_new(size_t, length + 1);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + (g_ascii_tolower(*a) != g_ascii_tolower(b[j - 1]));
            size_t shifted = MIN(row[j], row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = MIN(replaced, shifted);
        }
    }
    return row[length];
}

const char *text_nearest(const char *word, const char *const *candidates)
{
    const char *nearest = NULL;
    size_t least = G_MAXSIZE;
    for (; *candidates; candidates++) {
        size_t distance = text_edit_distance(word, *candidates);
        /* In a tie, prefer the candidate of the same length: two letters were probably swapped. */
        distance = 2 * distance + (strlen(word) != strlen(*candidates));
        if (distance < least) {
            least = distance;
            nearest = *candidates;
        }
    }
    return nearest;
}
