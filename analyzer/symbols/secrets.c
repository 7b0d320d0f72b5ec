#include "symbols/secrets.h"

#include <string.h>

#include "symbols/literals.h"

/* In characters. An AWS key id has 20, an app password 16, and "attention_mask" 14. */
enum {
    LONG_TEXT = 16,
    LONG_PASSWORD = 9, /* with a digit and no space; "bfloat16" is one less */
    LONG_BARE_KEY = 20,
    NAME_REACH = 40,
};

#define BLANK "..."
#define SECRET_NAME_PATTERN                                                                      \
    "(passw(or)?d|pwd|secret|token|(api|access|secret)_?key)[\"'\\]]*\\s*(==?|:)\\s*[a-z]{0,2}[" \
    "\"']+$"

enum fate {
    KEPT,
    BLANKED,
    FOLDED, /* blanked, and its line ends move past the closing quote */
    DROPPED,
};

struct source {
    const char *text;
    gsize size;
    guint8 *fates; /* of each byte */
};

struct traits {
    gsize characters;
    gboolean has_digit, has_space;
};

static void add_traits(struct traits *traits, const char *text, gsize start, gsize end)
{
    for (gsize at = start; at < end; at++) {
        traits->characters += (text[at] & 0xc0) != 0x80;
        traits->has_digit |= g_ascii_isdigit(text[at]);
        traits->has_space |= g_ascii_isspace(text[at]);
    }
}

static gboolean may_be_secret(struct traits traits)
{
    return traits.characters >= (traits.has_digit && !traits.has_space ? LONG_PASSWORD : LONG_TEXT);
}

static void set_fate(const struct source *source, gsize start, gsize end, enum fate fate)
{
    memset(source->fates + start, fate, end - start);
}

/* As in password="x" and {"token": "x"}, where `start` is at the x. */
static gboolean follows_secret_name(const char *text, gsize start)
{
    static GRegex *pattern;
    if (!pattern)
        pattern = g_regex_new(SECRET_NAME_PATTERN,
                              G_REGEX_RAW | G_REGEX_CASELESS | G_REGEX_OPTIMIZE, 0, NULL);
    gsize reach = MIN(start, NAME_REACH);
    return g_regex_match_full(pattern, text + start - reach, (gssize)reach, 0, 0, NULL, NULL);
}

/* Pieces that make one string are judged together. */
static void judge_strings(const struct source *source, const struct literals *literals)
{
    g_autofree struct traits *traits = g_new0(struct traits, literals->strings + 1);
    g_autofree gboolean *is_suspect = g_new0(gboolean, literals->strings + 1);
    for (guint i = 0; i < literals->pieces->len; i++) {
        const struct text_piece *piece = &g_array_index(literals->pieces, struct text_piece, i);
        add_traits(&traits[piece->string], source->text, piece->start, piece->end);
        if (piece->is_cut || follows_secret_name(source->text, piece->start))
            is_suspect[piece->string] = TRUE;
    }
    for (guint i = 0; i < literals->pieces->len; i++) {
        const struct text_piece *piece = &g_array_index(literals->pieces, struct text_piece, i);
        if (is_suspect[piece->string] || may_be_secret(traits[piece->string]))
            set_fate(source, piece->start, piece->end, piece->is_formatted ? BLANKED : FOLDED);
    }
}

/* Text with no quotes is judged word by word. */
static void judge_words(const struct source *source, gsize start, gsize end)
{
    for (gsize at = start; at < end; at++) {
        gsize first = at;
        struct traits traits = {0};
        while (at < end && !g_ascii_isspace(source->text[at]) && source->fates[at] == KEPT)
            at++;
        add_traits(&traits, source->text, first, at);
        if (may_be_secret(traits))
            set_fate(source, first, at, BLANKED);
    }
}

/* A comment inside brackets would swallow the lines that a report joins on to it. */
static void judge_comments(const struct source *source, const GArray *comments)
{
    for (guint i = 0; i < comments->len; i++) {
        const struct comment *comment = &g_array_index(comments, struct comment, i);
        if (comment->interrupts_statement)
            set_fate(source, comment->start, comment->end, DROPPED);
        else
            judge_words(source, comment->text_start, comment->end);
    }
}

/* A saved line may come from the middle of a literal, and so look like code. A class such as
 * Wav2Vec2ForPreTraining is told from a key by the call or the attribute that follows it. */
static void judge_bare_keys(const struct source *source)
{
    for (gsize at = 0; at < source->size; at++) {
        gsize first = at;
        struct traits traits = {0};
        while (g_ascii_isalnum(source->text[at]) && source->fates[at] == KEPT)
            at++;
        add_traits(&traits, source->text, first, at);
        if (traits.characters >= LONG_BARE_KEY && traits.has_digit && source->text[at] != '(' &&
            source->text[at] != '.')
            set_fate(source, first, at, BLANKED);
    }
}

/* A quote with no partner may close a literal that an earlier line opened, unless the line was cut
 * to its length limit there. */
static void judge_text_before_lone_quote(const struct source *source, const GArray *pieces)
{
    for (guint i = 0; i < pieces->len; i++) {
        const struct text_piece *piece = &g_array_index(pieces, struct text_piece, i);
        gboolean was_shortened = piece->quote_size == 1 && g_str_has_suffix(source->text, BLANK);
        if (piece->is_cut && !piece->is_formatted && !was_shortened)
            judge_words(source, 0, piece->start - piece->quote_size);
    }
}

static gboolean is_blanked(enum fate fate)
{
    return fate == BLANKED || fate == FOLDED;
}

/* A folded literal is whole on its first line, so that every line can be read alone. */
static char *rewrite(const struct source *source)
{
    GString *out = g_string_sized_new(source->size);
    guint line_ends = 0;
    gboolean is_in_blank = FALSE;
    for (gsize at = 0; at < source->size; at++) {
        char byte = source->text[at];
        enum fate fate = source->fates[at];
        if (fate == FOLDED && byte == '\n') {
            line_ends++;
            continue;
        }
        for (; line_ends > 0 && fate != FOLDED && byte != '"' && byte != '\''; line_ends--)
            g_string_append_c(out, '\n');
        if (fate == KEPT || byte == '\n')
            g_string_append_c(out, byte);
        else if (is_blanked(fate) && !is_in_blank)
            g_string_append(out, BLANK);
        is_in_blank = is_blanked(fate) && byte != '\n';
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
    g_autofree guint8 *fates = g_new0(guint8, size + 1);
    const struct source source = {text, size, fates};
    struct literals literals = literals_find(path, text);
    judge_strings(&source, &literals);
    judge_comments(&source, literals.comments);
    if (!is_whole_file) {
        judge_text_before_lone_quote(&source, literals.pieces);
        judge_bare_keys(&source);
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
