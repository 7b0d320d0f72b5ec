#include "symbols/demangle.h"

#include <glib.h>
#include <libiberty/demangle.h>
#include <setjmp.h>

enum {
    LONGEST_NAME = 4096
};

struct spelling {
    GString *text;
    jmp_buf give_up;
};

/* A name's parts may each repeat the one before twice, so its spelling may never end. The
 * demangler holds only stack memory, and has no other way to be stopped. */
static void append_part(const char *part, size_t size, void *data)
{
    struct spelling *spelling = data;
    g_string_append_len(spelling->text, part, (gssize)size);
    if (spelling->text->len > LONGEST_NAME)
        longjmp(spelling->give_up, 1);
}

static gboolean spell(const char *name, struct spelling *spelling)
{
    if (setjmp(spelling->give_up))
        return FALSE;
    return cplus_demangle_v3_callback(name, DMGL_ANSI, append_part, spelling);
}

char *demangle_bounded(const char *name)
{
    struct spelling spelling = {.text = g_string_new(NULL)};
    if (!spell(name, &spelling))
        g_string_assign(spelling.text, name);
    return g_string_free(spelling.text, FALSE);
}
