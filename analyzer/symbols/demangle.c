#include "symbols/demangle.h"

#include <glib.h>
#include <libiberty/demangle.h>
#include <setjmp.h>

enum {
    MAX_NAME_BYTES = 4096
};

struct output {
    GString *text;
    jmp_buf give_up;
};

/* Substitutions let each part of a mangled name repeat the previous part twice, so the output can
 * grow exponentially. A longjmp is the only way to stop the demangler, and leaks nothing because it
 * uses only stack memory. */
static void append_part(const char *part, size_t size, void *data)
{
    struct output *output = data;
    g_string_append_len(output->text, part, (gssize)size);
    if (output->text->len > MAX_NAME_BYTES)
        longjmp(output->give_up, 1);
}

static gboolean try_demangle(const char *name, struct output *output)
{
    if (setjmp(output->give_up))
        return FALSE;
    return cplus_demangle_v3_callback(name, DMGL_ANSI, append_part, output);
}

char *demangle_bounded(const char *name)
{
    struct output output = {.text = g_string_new(NULL)};
    if (!try_demangle(name, &output))
        g_string_assign(output.text, name);
    return g_string_free(output.text, FALSE);
}
