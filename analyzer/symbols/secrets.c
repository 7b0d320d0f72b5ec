#include "symbols/secrets.h"

#include <string.h>

#include "symbols/literals.h"

/* In characters. An AWS key id has 20, an app password 16, and "attention_mask" 14. */
enum {
    LONG_TEXT = 16,
    LONG_PASSWORD = 9, /* with a digit and no space; "bfloat16" is one less */
    LONG_BARE_KEY = 20,
    NAME_REACH = 64,
};

#define BLANK "..."
/* A name, and then an assignment with or without a type, a comparison, a dict's colon, or the comma
 * before a default as in get("DB_PASSWORD", "x"). It ends at the literal's opening quote. */
#define SECRET_NAME "(passw(or)?d|passphrase|pwd|secret|token|(api|access|secret)[-_]?key)"
#define GIVEN "([\"'\\]]*\\s*(:[^=\"',]*=|[=!]?=|:)|[\"']\\s*,)"
#define SECRET_NAME_PATTERN SECRET_NAME GIVEN "[\\s(]*[a-z]{0,2}[\"']+$"
/* What models and logs call things: "decoder_input_ids", "layer1.weight", "val/top1_acc". */
#define WORD "[a-z]{1,14}[0-9]{0,2}"
#define LABEL_PATTERN "^" WORD "([_./](" WORD "|[0-9]{1,2})){1,5}$"
/* Qwen2VLForConditionalGeneration has words in it, and a key has few. */
#define CLASS_NAME_PATTERN "^([A-Z]+[0-9]{0,2}[A-Z]*)?([A-Z]+[a-z]{2,}[0-9]{0,2}){3,}[A-Z]{0,3}$"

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
    gsize reach = MIN(start, NAME_REACH);
    return matches(&compiled, SECRET_NAME_PATTERN, G_REGEX_CASELESS, text + start - reach, reach);
}

/* A subscript or a dict's key that is made of words. A passphrase may look the same, but it is a
 * value. */
static gboolean is_label(const char *text, const struct text_piece *piece)
{
    static GRegex *compiled;
    if (piece->is_cut || piece->is_formatted || piece->start < 2 || !text[piece->end])
        return FALSE;
    char before = text[piece->start - 2], after = text[piece->end + 1];
    return ((before == '[' && after == ']') || after == ':') &&
           matches(&compiled, LABEL_PATTERN, 0, text + piece->start, piece->end - piece->start);
}

static gboolean is_class_name(const char *text, gsize size)
{
    static GRegex *compiled;
    return size <= NAME_REACH && matches(&compiled, CLASS_NAME_PATTERN, 0, text, size);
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
        if (is_suspect[piece->string] ||
            (may_be_secret(traits[piece->string]) && !is_label(source->text, piece)))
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
 * Wav2Vec2ForPreTraining is told from a key by its words, or by the call or the attribute that
 * follows it. */
static void judge_bare_keys(const struct source *source)
{
    for (gsize at = 0; at < source->size; at++) {
        gsize first = at;
        struct traits traits = {0};
        while (g_ascii_isalnum(source->text[at]) && source->fates[at] == KEPT)
            at++;
        add_traits(&traits, source->text, first, at);
        if (traits.characters >= LONG_BARE_KEY && traits.has_digit && source->text[at] != '(' &&
            source->text[at] != '.' && !is_class_name(source->text + first, at - first))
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
