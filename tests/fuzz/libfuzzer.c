/* libFuzzer's entry points. FUZZ_TARGET names the target, whose seeds go into FUZZ_CORPUS. */
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const guint8 *data, size_t size);
size_t LLVMFuzzerCustomMutator(guint8 *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(guint8 *data, size_t size, size_t room);

static const struct target *target;

/* GLib abandons its table of interned strings each time that 2,048 more fill it. That would end a
 * long run as a leak, so the linker sends its callers here. */
const char *intern(const char *text) __asm__("__wrap_g_intern_string");
const char *intern_static(const char *text) __asm__("__wrap_g_intern_static_string");

const char *intern(const char *text)
{
    static GStringChunk *strings;
    strings = strings ? strings : g_string_chunk_new(1 << 16);
    return text ? g_string_chunk_insert_const(strings, text) : NULL;
}

const char *intern_static(const char *text)
{
    return intern(text);
}

static void write_seeds(const char *folder)
{
    g_autoptr(GPtrArray) seeds = target_seeds(target);
    for (guint i = 0; i < seeds->len; i++) {
        g_autofree char *path = g_strdup_printf("%s/seed-%u", folder, i);
        gsize size;
        const char *bytes = g_bytes_get_data(seeds->pdata[i], &size);
        g_assert_true(g_file_set_contents(path, bytes, (gssize)size, NULL));
    }
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    for (size_t i = 0; targets[i]; i++)
        if (g_strcmp0(targets[i]->name, g_getenv("FUZZ_TARGET")) == 0)
            target = targets[i];
    if (!target)
        g_error("FUZZ_TARGET does not name a target");
    if (g_getenv("FUZZ_CORPUS"))
        write_seeds(g_getenv("FUZZ_CORPUS"));
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    return atexit(scratch_remove);
}

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
    target->run((const char *)data, size);
    return 0;
}

size_t LLVMFuzzerCustomMutator(guint8 *data, size_t size, size_t room, unsigned seed)
{
    if (seed % 4 == 0)
        return LLVMFuzzerMutate(data, size, room);
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GByteArray) input = g_byte_array_append(g_byte_array_new(), data, (guint)size);
    target->mutate(input, random);
    if (input->len == 0 || input->len > room)
        return LLVMFuzzerMutate(data, size, room);
    memcpy(data, input->data, input->len);
    return input->len;
}
