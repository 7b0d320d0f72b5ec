/* What a C++ kernel's mangled name says of its parameters. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/torch_symbols.h"
#include "nulldev/core/device.h"
#include "nulldev/kernels/signature.h"

static char *demangle(const char *name)
{
    char *(*original)(const char *, char *, size_t *, int *) =
        null_find_original(CXX_LIBRARY, "__cxa_demangle");
    int status;
    return original && strncmp(name, "_Z", 2) == 0 ? original(name, NULL, NULL, &status) : NULL;
}

/* The last of the characters `marks` that is outside all brackets, or NULL. An outermost opening
 * bracket counts as outside. */
static char *last_outside_brackets(char *text, const char *marks)
{
    int depth = 0;
    for (size_t i = strlen(text); i-- > 0;) {
        depth += (strchr(")>]}", text[i]) != NULL) - (strchr("(<[{", text[i]) != NULL);
        if (depth == 0 && strchr(marks, text[i]))
            return text + i;
    }
    return NULL;
}

static bool ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

/* False for a structure, whose size is not in its name. A small number is given size 0, since it
 * cannot be a pointer. */
static bool describe(const char *type, struct parameter *parameter)
{
    static const char *const numbers[] = {"bool", "char", "short", "int", "float", "double"};
    *parameter = (struct parameter){0, ends_with(type, " const*") && !strstr(type, "* const*")};
    const char *last_word = strrchr(type, ' ') ? strrchr(type, ' ') + 1 : type;
    if (ends_with(type, "*") || strcmp(last_word, "long") == 0)
        parameter->size = sizeof(void *);
    for (size_t i = 0; i < LENGTH(numbers); i++)
        if (strcmp(last_word, numbers[i]) == 0)
            return true;
    return parameter->size > 0;
}

static void read_types(struct signature *signature, char *types)
{
    char *last_first[MAX_PARAMETERS];
    size_t count = 0;
    for (char *comma; count + 1 < MAX_PARAMETERS && (comma = last_outside_brackets(types, ","));) {
        last_first[count++] = comma + 2;
        *comma = '\0';
    }
    if (types[0])
        last_first[count++] = types;
    if (count == MAX_PARAMETERS || (signature->has_sizes && signature->count != count))
        return;
    bool are_all_known = true;
    for (size_t i = 0; i < count; i++) {
        struct parameter parameter;
        are_all_known = describe(last_first[count - 1 - i], &parameter) && are_all_known;
        parameter.size = signature->has_sizes ? signature->parameters[i].size : parameter.size;
        signature->parameters[i] = parameter;
    }
    signature->count = count;
    signature->has_sizes = signature->has_sizes || are_all_known;
}

/* Leaves out template arguments, and the return type that comes with them. */
static const char *plain(char *function)
{
    char *arguments = ends_with(function, ">") ? last_outside_brackets(function, "<") : NULL;
    if (arguments)
        *arguments = '\0';
    const char *space = last_outside_brackets(function, " ");
    return space ? space + 1 : function;
}

void signature_from_name(struct signature *signature, const char *name, char *plain_name,
                         size_t size)
{
    char *full = demangle(name);
    char *list = full && ends_with(full, ")") ? last_outside_brackets(full, "(") : NULL;
    if (list) {
        list[strlen(list) - 1] = '\0';
        *list = '\0';
        if (!signature->has_code)
            read_types(signature, list + 1);
    }
    signature->is_triton = signature->is_triton || strncmp(name, "triton_", 7) == 0;
    snprintf(plain_name, size, "%s", list ? plain(full) : name);
    free(full);
}
