/* Finds which parameters a kernel may write through, by a backward data-flow analysis of its PTX.
 *
 * A name is live if its value may reach a store, either as the address or as the value, since a
 * pointer that is stored may be loaded again. Liveness flows from results to operands until nothing
 * changes. It stops at loads, so that a tensor of indices is not taken to be written. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "nulldev/kernels/signature.h"

enum {
    /* Names whose hashes collide are live together. That is safe: it can only mark more memory. */
    NAME_SLOTS = 1 << 20,
    MAX_PASSES = 256, /* a flow that has not settled by then is taken to reach every parameter */
};

struct text {
    const char *start, *end;
};

struct flow {
    bool is_live[NAME_SLOTS];
    bool has_changed;
};

static bool is_in_word(char letter)
{
    return isalnum((unsigned char)letter) || (letter && strchr("_$%.:", letter));
}

/* Takes the next word off the text. It is empty at the end. */
static struct text next_word(struct text *text)
{
    while (text->start < text->end && !is_in_word(*text->start))
        text->start++;
    const char *start = text->start;
    while (text->start < text->end && is_in_word(*text->start))
        text->start++;
    return (struct text){start, text->start};
}

static bool is_empty(struct text text)
{
    return text.start == text.end;
}

static const char *find(struct text text, const char *part)
{
    return memmem(text.start, (size_t)(text.end - text.start), part, strlen(part));
}

static bool starts_with(struct text text, const char *prefix)
{
    return (size_t)(text.end - text.start) >= strlen(prefix) &&
           memcmp(text.start, prefix, strlen(prefix)) == 0;
}

/* Takes what comes before `separator` off the text, and the separator too. */
static struct text cut(struct text *text, const char *separator)
{
    const char *found = find(*text, separator);
    struct text before = {text->start, found ? found : text->end};
    text->start = found ? found + strlen(separator) : text->end;
    return before;
}

static bool *slot_of(struct flow *flow, struct text name)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (const char *letter = name.start; letter < name.end && *letter != '.'; letter++)
        hash = (hash ^ (unsigned char)*letter) * 0x100000001b3;
    return &flow->is_live[(hash ^ hash >> 32) % NAME_SLOTS];
}

static bool any_is_live(struct flow *flow, struct text operands)
{
    for (struct text name; !is_empty(name = next_word(&operands));)
        if (*slot_of(flow, name))
            return true;
    return false;
}

static void make_live(struct flow *flow, struct text operands)
{
    for (struct text name; !is_empty(name = next_word(&operands));) {
        flow->has_changed = flow->has_changed || !*slot_of(flow, name);
        *slot_of(flow, name) = true;
    }
}

/* Takes labels, a guard and the opcode off a statement. */
static struct text take_opcode(struct text *statement)
{
    struct text word;
    do
        word = next_word(statement);
    while (!is_empty(word) &&
           (word.end[-1] == ':' || word.start[-1] == '@' || word.start[-1] == '!'));
    return word;
}

/* Takes the first operand, which may be a vector in braces, off the others. */
static struct text take_first(struct text *operands)
{
    while (operands->start < operands->end && isspace((unsigned char)*operands->start))
        operands->start++;
    return cut(operands, starts_with(*operands, "{")   ? "}"
                         : starts_with(*operands, "[") ? "]"
                                                       : ",");
}

static void propagate(struct flow *flow, struct text statement)
{
    struct text opcode = take_opcode(&statement);
    if (is_empty(opcode) || starts_with(opcode, ".") || find(opcode, "prefetch"))
        return;
    struct text sources = statement;
    struct text first = take_first(&sources);
    bool is_store = starts_with(first, "[");
    /* Once a parameter's address is taken, there is no telling what is done with it. */
    bool escapes = !starts_with(opcode, "ld.param") && find(sources, "_param_");
    if (is_store && starts_with(opcode, "cp."))
        make_live(flow, first);
    else if (is_store || escapes || starts_with(opcode, "atom") || starts_with(opcode, "call"))
        make_live(flow, statement);
    else if (any_is_live(flow, first) && (starts_with(opcode, "ld.param") || !find(sources, "[")))
        make_live(flow, sources);
}

/* Last statement first, since that is the way that liveness flows. */
static void propagate_to_fixed_point(struct flow *flow, struct text body)
{
    int passes = 0;
    do {
        flow->has_changed = false;
        for (const char *end = body.end; end > body.start;) {
            const char *before = memrchr(body.start, ';', (size_t)(end - body.start));
            propagate(flow, (struct text){before ? before + 1 : body.start, end});
            end = before ? before : body.start;
        }
    } while (flow->has_changed && ++passes < MAX_PASSES);
}

/* Such as ".param .u64 .ptr .global .align 1 name", or ".param .align 8 .b8 name[24]". */
static struct parameter read_parameter(struct flow *flow, struct text declaration)
{
    struct text words = cut(&declaration, "["), name = words;
    unsigned long bits = 0;
    for (struct text word; !is_empty(word = next_word(&words)); name = word)
        if (word.end - word.start > 2 && word.start[0] == '.' && isdigit(word.start[2]))
            bits = strtoul(word.start + 2, NULL, 10);
    unsigned long count = is_empty(declaration) ? 1 : strtoul(declaration.start, NULL, 10);
    bool is_read_only = !flow->has_changed && !*slot_of(flow, name);
    return (struct parameter){(uint16_t)(bits / 8 * count), is_read_only};
}

static struct text braced_part(struct text text)
{
    cut(&text, "{");
    const char *end = text.start;
    for (int depth = 1; end < text.end && depth > 0; end++)
        depth += (*end == '{') - (*end == '}');
    return (struct text){text.start, end};
}

static void read_entry(struct signature *signature, struct flow *flow, struct text entry)
{
    struct text head = entry;
    head = cut(&head, "{");
    struct text list = head;
    cut(&list, "(");
    list = cut(&list, ")");
    propagate_to_fixed_point(flow, braced_part(entry));
    for (signature->count = 0; find(list, ".param"); signature->count++) {
        if (signature->count == MAX_PARAMETERS)
            return;
        signature->parameters[signature->count] = read_parameter(flow, cut(&list, ","));
    }
    signature->has_sizes = signature->has_code = true;
    signature->is_triton = find(head, ".ptr") && find(head, ".reqntid");
}

/* Blanks what would get in the way: NULs, comments, and the directives that end with their line. */
static void tidy(char *text, size_t size)
{
    bool is_blank = false;
    for (size_t i = 0; i < size; i++) {
        struct text rest = {text + i, text + size};
        bool ends_line = text[i] == '\n' || text[i] == '\0';
        is_blank = !ends_line && (is_blank || starts_with(rest, "//") ||
                                  starts_with(rest, ".loc ") || starts_with(rest, ".loc\t"));
        if (is_blank || ends_line)
            text[i] = ' ';
    }
}

/* What follows the kernel's name. It is empty if there is no such kernel. */
static struct text find_entry(struct text text, const char *name)
{
    while (cut(&text, ".entry"), !is_empty(text)) {
        struct text word = next_word(&text);
        if ((size_t)(word.end - word.start) == strlen(name) && starts_with(word, name))
            break;
    }
    return text;
}

void signature_from_ptx(struct signature *signature, const char *name, const char *text,
                        size_t size)
{
    struct text entry = find_entry((struct text){text, text + size}, name);
    entry = cut(&entry, ".entry");
    size_t length = (size_t)(entry.end - entry.start);
    char *copy = length ? calloc(length + 1, 1) : NULL;
    struct flow *flow = copy ? calloc(1, sizeof *flow) : NULL;
    if (flow) {
        tidy(memcpy(copy, entry.start, length), length);
        read_entry(signature, flow, (struct text){copy, copy + length});
    }
    free(flow);
    free(copy);
}
