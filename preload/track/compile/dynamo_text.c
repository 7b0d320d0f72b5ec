#include "track/compile/dynamo_text.h"

#include <stdlib.h>
#include <string.h>

#include "base/compiler.h"
#include "base/hash.h"

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS
#define TENSOR_PREFIX "tensor '"

enum {
    LONGEST_INDEX = 2, /* digits */
    LONGEST_ID = 9,
};

/* Text that is cut to fit, and always terminated. */
struct output {
    char *start;
    size_t used, size;
};

static struct output output_in(char *start, size_t size)
{
    start[0] = '\0';
    return (struct output){start, 0, size};
}

static void put_part(struct output *out, const char *text, size_t length)
{
    size_t room = out->size - 1 - out->used;
    length = length < room ? length : room;
    memcpy(out->start + out->used, text, length);
    out->used += length;
    out->start[out->used] = '\0';
}

static void put(struct output *out, const char *text)
{
    put_part(out, text, strlen(text));
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool ends_with(const struct output *out, const char *suffix)
{
    size_t length = strlen(suffix);
    return out->used >= length && strcmp(out->start + out->used - length, suffix) == 0;
}

static bool is_one_of(char character, const char *set)
{
    return character && strchr(set, character);
}

/* Returns how many digits it read. */
static size_t read_number(const char *text, size_t size, uint32_t *number)
{
    size_t length = 0;
    for (*number = 0; length < size && length < LONGEST_ID && is_one_of(text[length], DIGITS);
         length++)
        *number = *number * 10 + (uint32_t)(text[length] - '0');
    return length;
}

struct compile_id dynamo_text_id(const char *text, size_t size)
{
    struct compile_id id;
    size_t slash = read_number(text, size, &id.function);
    if (slash == 0 || slash == size || text[slash] != '/' ||
        read_number(text + slash + 1, size - slash - 1, &id.version) == 0)
        return (struct compile_id){0};
    id.function++;
    return id;
}

/* The length of the string literal at `text`, or of all the text if it is not closed. */
static size_t literal_length(const char *text)
{
    size_t length = 1;
    while (text[length] && text[length] != text[0])
        length += text[length] == '\\' && text[length + 1] ? 2 : 1;
    return length + (text[length] != '\0');
}

/* A dictionary's key may be data. It is known to be a name only in these. */
static bool expects_name(const struct output *out)
{
    static const char *const holders[] = {"._modules[", "._parameters[", "._buffers[",
                                          ".__dict__[", ".keywords[",    "kwargs["};
    for (size_t i = 0; i < LENGTH(holders); i++)
        if (ends_with(out, holders[i]))
            return true;
    if (ends_with(out, "G[") || ends_with(out, "L["))
        return out->used == 2 || !is_one_of(out->start[out->used - 3], NAME_CHARACTERS ".");
    const char *groups = strstr(out->start, ".param_groups[");
    return groups && strchr(groups, ']') == out->start + out->used - 2 && ends_with(out, "][");
}

static size_t put_literal(struct output *out, const char *text)
{
    size_t length = literal_length(text);
    if (expects_name(out) && strspn(text + 1, NAME_CHARACTERS) + 2 == length)
        put_part(out, text, length);
    else
        put(out, "<str>");
    return length;
}

static size_t put_number(struct output *out, const char *text)
{
    size_t digits = strspn(text, DIGITS);
    bool is_index = ends_with(out, "[") || ends_with(out, " index ");
    bool has_fraction = text[digits] == '.' && is_one_of(text[digits + 1], DIGITS);
    bool is_float = has_fraction || text[digits] == 'e';
    if (is_index && !is_float && digits <= LONGEST_INDEX) {
        put_part(out, text, digits);
        return digits;
    }
    put(out, is_float ? "<float>" : "<int>");
    return is_float ? strspn(text, DIGITS ".e+-") : strspn(text, NAME_CHARACTERS);
}

/* What a guard compares with may be any object's repr, so only its type is kept. */
static void put_value(struct output *out, const char *text)
{
    static const char *const constants[] = {"True", "False", "None"};
    for (size_t i = 0; i < LENGTH(constants); i++) {
        if (starts_with(text, constants[i])) {
            put(out, constants[i]);
            return;
        }
    }
    text += text[0] == '-';
    if (is_one_of(text[0], DIGITS))
        put_number(out, text);
    else
        put(out, is_one_of(text[0], "'\"") ? "<str>" : "<value>");
}

/* What follows these is a comment, a value or a repr. */
static bool ends_check(const char *text)
{
    static const char *const ends[] = {"\n", "  ", " #", ". ", "; ", ", type=", " (HINT", "<class"};
    for (size_t i = 0; i < LENGTH(ends); i++)
        if (starts_with(text, ends[i]))
            return true;
    return text[0] == '\0';
}

static void put_without_values(struct output *out, const char *text)
{
    /* Dynamo quotes a tensor's name, but does not escape the quotes in it. */
    bool is_in_name = starts_with(text, TENSOR_PREFIX);
    if (is_in_name) {
        put(out, "tensor ");
        text += strlen(TENSOR_PREFIX);
    }
    while (!ends_check(text)) {
        if (starts_with(text, " == ") || starts_with(text, " != ")) {
            put_part(out, text, strlen(" == "));
            put_value(out, text + strlen(" == "));
            return;
        }
        size_t length = 1;
        if (is_in_name && starts_with(text, "' ") && !ends_with(out, "[")) {
            is_in_name = false;
        } else if (is_one_of(text[0], "'\"")) {
            length = put_literal(out, text);
        } else if (is_one_of(text[0], DIGITS)) {
            length = put_number(out, text);
        } else {
            length = is_one_of(text[0], NAME_CHARACTERS) ? strspn(text, NAME_CHARACTERS) : 1;
            put_part(out, text, length);
        }
        text += length;
    }
}

static uint64_t hash_expected(const char *check, struct compile_id id)
{
    /* A version whose object was freed no longer says which that was. Each had its own. */
    uint64_t hash = strstr(check, "got deallocated") ? hash_word(id.function, id.version) : 0;
    for (;
         *check && *check != '\n' && !starts_with(check, "  #") && !starts_with(check, ", actual");
         check++)
        hash = hash_word(hash, (unsigned char)*check);
    return hash;
}

void dynamo_text_guard(const char *reason, struct guard_text *guard)
{
    struct output out = output_in(guard->check, sizeof guard->check);
    guard->id = dynamo_text_id(reason, strlen(reason));
    const char *check = reason + strspn(reason, DIGITS "/");
    check += strspn(check, ": ");
    guard->expected = hash_expected(check, guard->id);
    put_without_values(&out, check);
}

/* Copies what follows `label` in `text`, up to one of `ends`. Returns where it stopped, or NULL. */
static const char *copy_field(const char *text, const char *label, const char *ends, char *field,
                              size_t size)
{
    const char *found = text ? strstr(text, label) : NULL;
    if (!found)
        return NULL;
    found += strlen(label);
    struct output out = output_in(field, size);
    put_part(&out, found, strcspn(found, ends));
    return found + strcspn(found, ends);
}

const char *dynamo_text_frame(const char *text, struct text_frame *frame)
{
    char line[LONGEST_ID + 1];
    text = copy_field(text, "  File \"", "\"\n", frame->file, sizeof frame->file);
    text = copy_field(text, "\", line ", ",\n", line, sizeof line);
    text = copy_field(text, ", in ", "\n", frame->function, sizeof frame->function);
    if (text)
        read_number(line, sizeof line, &frame->line);
    return text;
}

/* A few kinds of break give the callee first in their context. Others give reprs there. */
static void find_callee(const char *context, struct break_text *text)
{
    if (starts_with(context, "module: ")) {
        context = copy_field(context, "module: ", ", \n", text->home, sizeof text->home);
        copy_field(context, ", qualname: ", ", \n", text->callee, sizeof text->callee);
    } else if (starts_with(context, "qualname: ")) {
        context = copy_field(context, "qualname: ", ", \n", text->callee, sizeof text->callee);
        copy_field(context, ", filename: `", "`\n", text->home, sizeof text->home);
    } else if (starts_with(context, "builtin ")) {
        copy_field(context, "builtin ", ", \n", text->callee, sizeof text->callee);
    }
}

void dynamo_text_break(const char *message, struct break_text *text)
{
    static const char context_label[] = "\n  Developer debug context: ";
    struct output kind = output_in(text->kind, sizeof text->kind);
    text->callee[0] = text->home[0] = '\0';
    const char *context = strstr(message, context_label);
    /* A message with a context begins with a fixed title. Any other is free text, of which only the
     * first word is safe. */
    put_part(&kind, message, context ? strcspn(message, "\n") : strspn(message, NAME_CHARACTERS));
    if (context)
        find_callee(context + strlen(context_label), text);
}
