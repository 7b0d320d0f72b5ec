#include "symbols/secrets.h"

#include <string.h>

#include "symbols/literals.h"

/* In characters. An AWS key id has 20, an app password 16, and "attention_mask" 14. */
enum {
    LONG_TEXT = 16,
    LONG_PASSWORD = 9, /* with a digit and no space. "bfloat16" is just too short. */
    LONG_BARE_KEY = 20,
    MAX_NAME_LENGTH = 64,
};

#define BLANK "..."
/* A name, and then an assignment with or without a type, a comparison, a dict's colon, or the comma
 * before a default as in get("DB_PASSWORD", "x"). It ends at the literal's opening quote. */
#define SECRET_NAME "(passw(or)?d|passphrase|pwd|secret|token|(api|access|secret)[-_]?key)"
#define ASSIGNMENT "([\"'\\]]*\\s*(:[^=\"',]*=|[=!]?=|:)|[\"']\\s*,)"
#define SECRET_NAME_PATTERN SECRET_NAME ASSIGNMENT "[\\s(]*[a-z]{0,2}[\"']+$"
/* Names of tensors and metrics: "decoder_input_ids", "layer1.weight", "val/top1_acc". */
#define WORD "[a-z]{1,14}[0-9]{0,2}"
#define LABEL_PATTERN "^" WORD "([_./](" WORD "|[0-9]{1,2})){1,5}$"
/* A class name such as Qwen2VLForConditionalGeneration has three or more capitalised words. A
 * random key rarely does. */
#define CLASS_NAME_PATTERN "^([A-Z]+[0-9]{0,2}[A-Z]*)?([A-Z]+[a-z]{2,}[0-9]{0,2}){3,}[A-Z]{0,3}$"

/* What happens to a byte of the source. */
enum edit {
    KEPT = 0,
    BLANKED,
    FOLDED, /* blanked, with its newlines moved to after the closing quote */
    DROPPED,
};

struct source {
    const char *text;
    gsize size;
    guint8 *edits; /* of each byte */
};

struct text_stats {
    gsize characters;
    gboolean has_digit, has_space;
};

static void add_stats(struct text_stats *stats, const char *text, gsize start, gsize end)
{
    for (gsize at = start; at < end; at++) {
        gboolean is_utf8_continuation = (text[at] & 0xc0) == 0x80;
        if (!is_utf8_continuation)
            stats->characters++;
        stats->has_digit |= g_ascii_isdigit(text[at]);
        stats->has_space |= g_ascii_isspace(text[at]);
    }
}

static gboolean may_be_secret(struct text_stats stats)
{
    return stats.characters >= (stats.has_digit && !stats.has_space ? LONG_PASSWORD : LONG_TEXT);
}

static void set_edit(const struct source *source, gsize start, gsize end, enum edit edit)
{
    memset(source->edits + start, edit, end - start);
}

/* `compiled` keeps the pattern between calls. */
static gboolean matches(GRegex **compiled, const char *pattern, GRegexCompileFlags flags,
                        const char *text, gsize size)
{
    if (!*compiled)
        *compiled = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_OPTIMIZE | flags, 0, NULL);
    return g_regex_match_full(*compiled, text, (gssize)size, 0, 0, NULL, NULL);
}

/* As in password="x" and {"token": "x"}, where `start` is at the x. */
static gboolean follows_secret_name(const char *text, gsize start)
{
    static GRegex *compiled;
    gsize reach = MIN(start, MAX_NAME_LENGTH);
    return matches(&compiled, SECRET_NAME_PATTERN, G_REGEX_CASELESS, text + start - reach, reach);
}

/* Whether the literal is a subscript or a dict's key, and is made of words. A passphrase may be
 * made of words too, but it is used as a value. */
static gboolean is_label(const char *text, const struct text_piece *piece)
{
    static GRegex *compiled;
    if (piece->is_unterminated || piece->is_f_string || piece->start < 2 || !text[piece->end])
        return FALSE;
    char before = text[piece->start - 2], after = text[piece->end + 1];
    return ((before == '[' && after == ']') || after == ':') &&
           matches(&compiled, LABEL_PATTERN, 0, text + piece->start, piece->end - piece->start);
}

static gboolean is_class_name(const char *text, gsize size)
{
    static GRegex *compiled;
    return size <= MAX_NAME_LENGTH && matches(&compiled, CLASS_NAME_PATTERN, 0, text, size);
}

/* Pieces that make one string are judged together. */
static void mark_strings(const struct source *source, const struct literals *literals)
{
    g_autofree struct text_stats *stats = g_new0(struct text_stats, literals->strings + 1);
    g_autofree gboolean *is_suspect = g_new0(gboolean, literals->strings + 1);
    for (guint i = 0; i < literals->pieces->len; i++) {
        const struct text_piece *piece = &g_array_index(literals->pieces, struct text_piece, i);
        add_stats(&stats[piece->string], source->text, piece->start, piece->end);
        if (piece->is_unterminated || follows_secret_name(source->text, piece->start))
            is_suspect[piece->string] = TRUE;
    }
    for (guint i = 0; i < literals->pieces->len; i++) {
        const struct text_piece *piece = &g_array_index(literals->pieces, struct text_piece, i);
        if (is_suspect[piece->string] ||
            (may_be_secret(stats[piece->string]) && !is_label(source->text, piece)))
            set_edit(source, piece->start, piece->end, piece->is_f_string ? BLANKED : FOLDED);
    }
}

/* Text with no quotes is judged word by word. */
static void mark_words(const struct source *source, gsize start, gsize end)
{
    for (gsize at = start; at < end; at++) {
        gsize first = at;
        struct text_stats stats = {0};
        while (at < end && !g_ascii_isspace(source->text[at]) && source->edits[at] == KEPT)
            at++;
        add_stats(&stats, source->text, first, at);
        if (may_be_secret(stats))
            set_edit(source, first, at, BLANKED);
    }
}

/* A comment inside brackets is dropped: a report joins a statement's lines into one, where the
 * comment would seem to include the lines after it. */
static void mark_comments(const struct source *source, const GArray *comments)
{
    for (guint i = 0; i < comments->len; i++) {
        const struct comment *comment = &g_array_index(comments, struct comment, i);
        if (comment->interrupts_statement)
            set_edit(source, comment->start, comment->end, DROPPED);
        else
            mark_words(source, comment->text_start, comment->end);
    }
}

/* A saved line may come from the middle of a multi-line literal, so a key in it has no quotes and
 * looks like code. A class name such as Wav2Vec2ForPreTraining is kept, because it is made of words
 * or is followed by a call or an attribute. */
static void mark_bare_keys(const struct source *source)
{
    for (gsize at = 0; at < source->size; at++) {
        gsize first = at;
        struct text_stats stats = {0};
        while (g_ascii_isalnum(source->text[at]) && source->edits[at] == KEPT)
            at++;
        add_stats(&stats, source->text, first, at);
        if (stats.characters >= LONG_BARE_KEY && stats.has_digit && source->text[at] != '(' &&
            source->text[at] != '.' && !is_class_name(source->text + first, at - first))
            set_edit(source, first, at, BLANKED);
    }
}

/* An unmatched quote may close a literal that an earlier line opened, so the text before it may be
 * secret. That does not apply if the quote is unmatched because the line was shortened. */
static void mark_text_before_lone_quote(const struct source *source, const GArray *pieces)
{
    for (guint i = 0; i < pieces->len; i++) {
        const struct text_piece *piece = &g_array_index(pieces, struct text_piece, i);
        gboolean was_shortened = piece->quote_size == 1 && g_str_has_suffix(source->text, BLANK);
        if (piece->is_unterminated && !piece->is_f_string && !was_shortened)
            mark_words(source, 0, piece->start - piece->quote_size);
    }
}

static gboolean is_blanked(enum edit edit)
{
    return edit == BLANKED || edit == FOLDED;
}

/* Applies the edits. A folded literal ends on the line where it begins, so that each line can be
 * scanned alone, and the file keeps its line numbers. */
static char *rewrite(const struct source *source)
{
    GString *out = g_string_sized_new(source->size);
    guint line_ends = 0;
    gboolean is_in_blank = FALSE;
    for (gsize at = 0; at < source->size; at++) {
        char byte = source->text[at];
        enum edit edit = source->edits[at];
        if (edit == FOLDED && byte == '\n') {
            line_ends++;
            continue;
        }
        for (; line_ends > 0 && edit != FOLDED && byte != '"' && byte != '\''; line_ends--)
            g_string_append_c(out, '\n');
        if (edit == KEPT || byte == '\n')
            g_string_append_c(out, byte);
        else if (is_blanked(edit) && !is_in_blank)
            g_string_append(out, BLANK);
        is_in_blank = is_blanked(edit) && byte != '\n';
    }
    for (; line_ends > 0; line_ends--)
        g_string_append_c(out, '\n');
    return g_string_free(out, FALSE);
}

static char *blank(const char *path, const char *text, gboolean is_whole_file)
{
    /* Reports take PyTorch's version from this file. */
    if (g_str_has_suffix(path, "/torch/version.py"))
        return g_strdup(text);
    gsize size = strlen(text);
    g_autofree guint8 *edits = g_new0(guint8, size + 1);
    const struct source source = {text, size, edits};
    struct literals literals = literals_find(path, text);
    mark_strings(&source, &literals);
    mark_comments(&source, literals.comments);
    if (!is_whole_file) {
        mark_text_before_lone_quote(&source, literals.pieces);
        mark_bare_keys(&source);
    }
    literals_clear(&literals);
    return rewrite(&source);
}

char *secrets_blank_file(const char *path, const char *text)
{
    return blank(path, text, TRUE);
}

char *secrets_blank_line(const char *path, const char *line)
{
    return g_strchomp(blank(path, line, FALSE));
}
