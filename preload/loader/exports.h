/* Finds what loaded objects export, outside the global scope, by reading their symbol tables.
 *
 * dlopen(RTLD_NOLOAD) and dlsym would be shorter, but during exit dlopen runs the constructors of a
 * finalised library a second time, which aborts PyTorch. This takes the loader's list lock: hold no
 * lock of ours. */
#pragma once

struct export_query {
    const char *symbol;
    const char *version; /* NULL for the default one */
    const char *soname;  /* preferred over other objects that export the symbol */
    const void *caller;  /* NULL, or an address: its object is preferred, then what that links to */
};

/* The function or variable, from any object but the recorder; NULL if there is none. */
void *exports_find(struct export_query query);
