#include "symbols/literals.h"

#include <string.h>

enum {
    MAX_NESTING = 32,       /* of f-strings; deeper ones are taken for plain text */
    MAX_RAW_DELIMITER = 16, /* C++'s own limit */
};

struct scanner {
    const char *text;
    gsize at;
    gboolean is_c;
    guint nesting;
    struct literals found;
};

/* How a literal ends, and what it may hold. */
struct quoting {
    char closer[MAX_RAW_DELIMITER + sizeof ")\""];
    gboolean is_multiline, has_escapes, has_fields;
};

/* What scan_code knows of the statement that it is in. */
struct statement {
    guint brackets;
    gboolean has_begun, is_decorator;
    guint string; /* the string that a literal here would be concatenated to, or 0 */
};

static void scan_code(struct scanner *scanner, gboolean is_field);

static gboolean is_c_path(const char *path)
{
    return g_regex_match_simple("\\.(c|cc|cpp|cxx|c\\+\\+|cu|cuh|h|hh|hpp|hxx|inc|inl|ipp|tcc)$",
                                path, G_REGEX_RAW | G_REGEX_CASELESS, 0);
}

static gboolean is_word_byte(char byte)
{
    return g_ascii_isalnum(byte) || byte == '_';
}

static gboolean is_quote(char byte)
{
    return byte == '"' || byte == '\'';
}

static gboolean is_at(const struct scanner *scanner, const char *wanted)
{
    return strncmp(scanner->text + scanner->at, wanted, strlen(wanted)) == 0;
}

static void skip_if_at(struct scanner *scanner, const char *wanted)
{
    if (is_at(scanner, wanted))
        scanner->at += strlen(wanted);
}

static gboolean is_prefix(const struct scanner *scanner, const char *word, gsize size)
{
    const char *letters = scanner->is_c ? "LuUR8" : "rRbBuUfFtT";
    return size <= (scanner->is_c ? 3U : 2U) && strspn(word, letters) >= size;
}

/* Moves past the opening quote. */
static struct quoting open_literal(struct scanner *scanner, const char *prefix, gsize prefix_size)
{
    const char *quote = scanner->text + scanner->at;
    struct quoting quoting = {.closer = {quote[0]}, .has_escapes = TRUE};
    if (scanner->is_c && quote[0] == '"' && memchr(prefix, 'R', prefix_size)) {
        const char *bracket = memchr(quote, '(', strnlen(quote, MAX_RAW_DELIMITER + 2));
        if (bracket) {
            g_snprintf(quoting.closer, sizeof quoting.closer, ")%.*s\"", (int)(bracket - quote - 1),
                       quote + 1);
            quoting.is_multiline = TRUE;
            quoting.has_escapes = FALSE;
        }
    } else if (!scanner->is_c) {
        quoting.is_multiline = quote[1] == quote[0] && quote[2] == quote[0];
        memset(quoting.closer, quote[0], quoting.is_multiline ? 3 : 1);
        for (gsize i = 0; i < prefix_size && scanner->nesting < MAX_NESTING; i++)
            quoting.has_fields |= strchr("fFtT", prefix[i]) != NULL;
    }
    scanner->at += strlen(quoting.closer);
    return quoting;
}

static gboolean literal_ends_here(const struct scanner *scanner, const struct quoting *quoting)
{
    char byte = scanner->text[scanner->at];
    return !byte || (byte == '\n' && !quoting->is_multiline) ||
           (byte == quoting->closer[0] && is_at(scanner, quoting->closer));
}

/* Stops at the literal's end, at an f-string's field, or at the end of a format spec. */
static void scan_piece(struct scanner *scanner, const struct quoting *quoting, guint string,
                       gboolean is_format_spec)
{
    struct text_piece piece = {.start = scanner->at,
                               .string = string,
                               .quote_size = (guint)strlen(quoting->closer),
                               .is_f_string = quoting->has_fields};
    for (; !literal_ends_here(scanner, quoting); scanner->at++) {
        const char *here = scanner->text + scanner->at;
        gboolean is_brace = quoting->has_fields && here[0] == '{';
        gboolean is_escape = quoting->has_escapes && here[0] == '\\' && here[1] &&
                             !(quoting->has_fields && strchr("{}", here[1]));
        if (is_escape || (is_brace && here[1] == '{' && !is_format_spec))
            scanner->at++;
        else if (is_brace || (is_format_spec && here[0] == '}'))
            break;
    }
    piece.end = scanner->at;
    piece.is_unterminated = literal_ends_here(scanner, quoting) && !is_at(scanner, quoting->closer);
    g_array_append_val(scanner->found.pieces, piece);
}

/* Scans a literal's text or a field's format spec, and the fields inside it. */
/* NOLINTNEXTLINE(misc-no-recursion): MAX_NESTING bounds it */
static void scan_text(struct scanner *scanner, const struct quoting *quoting, guint string,
                      gboolean is_format_spec)
{
    scanner->nesting++;
    scan_piece(scanner, quoting, string, is_format_spec);
    while (is_at(scanner, "{")) {
        scanner->at++;
        scan_code(scanner, TRUE);
        if (is_at(scanner, ":") && scanner->nesting < MAX_NESTING) {
            scanner->at++;
            scan_text(scanner, quoting, ++scanner->found.strings, TRUE);
        }
        skip_if_at(scanner, "}");
        scan_piece(scanner, quoting, string, is_format_spec);
    }
    scanner->nesting--;
}

/* NOLINTNEXTLINE(misc-no-recursion): MAX_NESTING bounds it */
static void scan_literal(struct scanner *scanner, gsize prefix_size, guint string)
{
    struct quoting quoting =
        open_literal(scanner, scanner->text + scanner->at - prefix_size, prefix_size);
    scan_text(scanner, &quoting, string, FALSE);
    skip_if_at(scanner, quoting.closer);
}

/* Quoted text in a comment counts as a literal, because it may be code that was commented out. An
 * apostrophe inside a word, as in "don't", opens none. Earlier releases saved a statement's lines
 * joined into one, so the quoted text may continue `string`; with 0 it begins a new one. */
static void add_quotations(struct scanner *scanner, gsize start, gsize end, guint string)
{
    const char *text = scanner->text;
    for (gsize at = start; at < end; at++) {
        if (text[at] != '"' && (text[at] != '\'' || is_word_byte(text[at - 1])))
            continue;
        const char *closer = memchr(text + at + 1, text[at], end - at - 1);
        struct text_piece piece = {.start = at + 1,
                                   .end = closer ? (gsize)(closer - text) : end,
                                   .string = string ? string : ++scanner->found.strings,
                                   .quote_size = 1};
        g_array_append_val(scanner->found.pieces, piece);
        at = piece.end;
    }
}

static gboolean is_at_comment(const struct scanner *scanner)
{
    const char *here = scanner->text + scanner->at;
    return scanner->is_c ? here[0] == '/' && (here[1] == '/' || here[1] == '*') : here[0] == '#';
}

static void scan_comment(struct scanner *scanner, const struct statement *statement)
{
    gboolean is_in_statement = statement->brackets > 0 || statement->is_decorator;
    gboolean is_block = is_at(scanner, "/*");
    struct comment comment = {.start = scanner->at,
                              .text_start = scanner->at + (scanner->is_c ? 2 : 1),
                              .interrupts_statement = is_in_statement && !is_block};
    const char *closer = is_block ? "*/" : "\n";
    scanner->at = comment.text_start;
    while (scanner->text[scanner->at] && !is_at(scanner, closer))
        scanner->at++;
    comment.end = scanner->at;
    skip_if_at(scanner, "*/");
    g_array_append_val(scanner->found.comments, comment);
    add_quotations(scanner, comment.text_start, comment.end,
                   comment.interrupts_statement ? statement->string : 0);
}

/* Moves past a name or a number. Returns its size if it is the prefix of a literal, or else 0. */
static gsize scan_word(struct scanner *scanner)
{
    const char *word = scanner->text + scanner->at;
    gboolean may_hold_quotes = scanner->is_c && g_ascii_isdigit(word[0]); /* 1'000'000 */
    gsize size = 0;
    while (is_word_byte(word[size]) || (may_hold_quotes && word[size] == '\''))
        size++;
    scanner->at += size;
    return is_quote(word[size]) && is_prefix(scanner, word, size) ? size : 0;
}

static void scan_punctuation(struct scanner *scanner, struct statement *statement)
{
    char byte = scanner->text[scanner->at++];
    gboolean can_nest = !scanner->is_c || (byte != '{' && byte != '}');
    if (byte == '\\' && scanner->text[scanner->at] == '\n')
        scanner->at++;
    else if (byte == '\n' && statement->brackets == 0 && !scanner->is_c)
        *statement = (struct statement){0};
    else if (byte != '+' && !g_ascii_isspace(byte))
        statement->string = 0;
    if (can_nest && strchr("([{", byte))
        statement->brackets++;
    else if (can_nest && strchr(")]}", byte) && statement->brackets > 0)
        statement->brackets--;
    statement->is_decorator |= byte == '@' && !statement->has_begun;
}

/* To the end of the text, or of the expression in an f-string's field. */
/* NOLINTNEXTLINE(misc-no-recursion): MAX_NESTING bounds it */
static void scan_code(struct scanner *scanner, gboolean is_field)
{
    struct statement statement = {0};
    for (char byte; (byte = scanner->text[scanner->at]);) {
        if (is_field && statement.brackets == 0 && (byte == '}' || byte == ':'))
            return;
        gsize prefix_size = is_word_byte(byte) ? scan_word(scanner) : 0;
        statement.has_begun |= is_word_byte(byte);
        if (prefix_size > 0 || is_quote(byte)) {
            if (!statement.string)
                statement.string = ++scanner->found.strings;
            scan_literal(scanner, prefix_size, statement.string);
        } else if (is_word_byte(byte)) {
            statement.string = 0;
        } else if (is_at_comment(scanner)) {
            scan_comment(scanner, &statement);
        } else {
            scan_punctuation(scanner, &statement);
        }
    }
}

struct literals literals_find(const char *path, const char *text)
{
    struct scanner scanner = {.text = text,
                              .is_c = is_c_path(path),
                              .found = {g_array_new(FALSE, FALSE, sizeof(struct text_piece)),
                                        g_array_new(FALSE, FALSE, sizeof(struct comment)), 0}};
    scan_code(&scanner, FALSE);
    return scanner.found;
}

void literals_clear(struct literals *literals)
{
    g_array_unref(literals->pieces);
    g_array_unref(literals->comments);
}
