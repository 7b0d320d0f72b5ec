/* print_pickles MEGABYTES FILE...: a line for each file, with its values or why it was refused. A
 * container is spelled out once, and is "@N" when it comes again. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "import/memory/pickle.h"

static void print_scalar(const Pickle *pickle, pickle_value value)
{
    double real = pickle_float(pickle, value);
    guint64 bits;
    memcpy(&bits, &real, sizeof bits);
    printf("%" G_GINT64_FORMAT ":", pickle_integer(pickle, value, (gint64)bits));
    for (guint32 i = 0; i < pickle_length(pickle, value); i++)
        printf("%02x", (guint8)pickle_bytes(pickle, value)[i]);
    putchar(' ');
}

static void print_values(const Pickle *pickle)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) waiting = g_ptr_array_new();
    g_ptr_array_add(waiting, GUINT_TO_POINTER(pickle_root(pickle)));
    while (waiting->len > 0) {
        void *key = g_ptr_array_remove_index(waiting, waiting->len - 1);
        pickle_value value = GPOINTER_TO_UINT(key);
        enum pickle_type type = pickle_type(pickle, value);
        guint32 length = pickle_length(pickle, value);
        if (g_hash_table_contains(seen, key)) {
            printf("@%u ", GPOINTER_TO_UINT(g_hash_table_lookup(seen, key)));
            continue;
        }
        printf("%s:", pickle_type_name(type));
        if (type < PICKLE_TUPLE) {
            print_scalar(pickle, value);
            continue;
        }
        printf("%u ", length);
        if (length > 0)
            g_hash_table_insert(seen, key, GUINT_TO_POINTER(g_hash_table_size(seen)));
        while (length-- > 0)
            g_ptr_array_add(waiting, GUINT_TO_POINTER(pickle_item(pickle, value, length)));
    }
}

int main(int argc, char **argv)
{
    for (int i = 2; i < argc; i++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(Source) source = source_open(argv[i], &error);
        g_autoptr(Pickle) pickle =
            source ? pickle_read(source, (guint)strtoul(argv[1], NULL, 10), "data", &error) : NULL;
        g_autofree char *message = text_printable(pickle ? "" : error->message);
        if (pickle)
            print_values(pickle);
        puts(message);
    }
    return 0;
}
