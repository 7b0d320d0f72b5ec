#include "output/ci/markdown_text.h"

#include <string.h>

#include "base/text.h"

enum {
    MOST_CHARACTERS = 1000
};

static char *printable_and_short(const char *bytes)
{
    g_autofree char *text = text_printable(bytes);
    if (g_utf8_strlen(text, -1) <= MOST_CHARACTERS)
        return g_steal_pointer(&text);
    *g_utf8_offset_to_pointer(text, MOST_CHARACTERS) = '\0';
    return g_strconcat(text, "...", NULL);
}

static char *fence_for(const char *text, size_t least)
{
    for (const char *at = text; (at = strchr(at, '`')); at += strspn(at, "`"))
        least = MAX(least, strspn(at, "`") + 1);
    return g_strnfill(least, '`');
}

void markdown_code(GString *out, const char *bytes, enum markdown_context context)
{
    g_autofree char *printable = printable_and_short(bytes[0] ? bytes : " ");
    g_autoptr(GString) text = g_string_new(printable);
    if (context == IN_TABLE) {
        /* Renderers disagree on whether a backslash can escape the one that escapes a bar. */
        g_string_replace(text, "\\|", "\\x5c|", 0);
        g_string_replace(text, "|", "\\|", 0);
    }
    g_autofree char *fence = fence_for(text->str, 1);
    const char *padding = strchr(text->str, '`') ? " " : "";
    g_string_append_printf(out, "%s%s%s%s%s", fence, padding, text->str, padding, fence);
}

/* GitHub would link "GH-12" and "5640ffe", so a plain word has letters or digits, but not both. */
static gboolean is_plain(const char *word)
{
    const char *core = word + strspn(word, "(\"");
    size_t length = strlen(core);
    while (length > 0 && strchr(".,;:)\"", core[length - 1]))
        length--;
    gboolean is_word = strspn(core, G_CSET_A_2_Z G_CSET_a_2_z "-'+") >= length;
    gboolean is_number = strspn(core, G_CSET_DIGITS "+-.,%") >= length;
    return (is_word && !g_str_has_prefix(core, "--")) || is_number;
}

static int open_brackets(const char *text)
{
    int open = 0;
    for (; *text; text++)
        open += (*text == '(') - (*text == ')');
    return open;
}

/* The sentence's own punctuation stays outside the code. */
static void append_as_code(GString *out, GString *words, enum markdown_context context)
{
    g_autoptr(GString) after = g_string_new(NULL);
    if (words->str[0] == '(' && words->len > 1) {
        g_string_append_c(out, '(');
        g_string_erase(words, 0, 1);
    }
    while (words->len > 1) {
        char last = words->str[words->len - 1];
        if (!strchr(".,;:", last) && !(last == ')' && open_brackets(words->str) < 0))
            break;
        g_string_prepend_c(after, last);
        g_string_truncate(words, words->len - 1);
    }
    markdown_code(out, words->str, context);
    g_string_append(out, after->str);
}

void markdown_prose(GString *out, const char *bytes, enum markdown_context context)
{
    g_autofree char *text = printable_and_short(bytes);
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    for (char **word = words; *word; word++) {
        if (word > words)
            g_string_append_c(out, ' ');
        if (is_plain(*word)) {
            g_string_append(out, *word);
            continue;
        }
        g_autoptr(GString) code = g_string_new(*word);
        /* A call's arguments go into the same code span. */
        while (word[1] && open_brackets(code->str + 1) > 0)
            g_string_append_printf(code, " %s", *++word);
        append_as_code(out, code, context);
    }
}

void markdown_block(GString *out, const char *language, const char *lines)
{
    g_autofree char *fence = fence_for(lines, 3);
    g_string_append_printf(out, "%s%s\n%s\n%s\n\n", fence, language, lines, fence);
}
