/* A pickle, through the reader alone, which is many times faster than the import that follows it.
 */
#include "fuzz.h"
#include "import/memory/pickle.h"

#define SEED(bytes) g_bytes_new_static(bytes, sizeof(bytes) - 1)

static void add_seeds(GPtrArray *seeds)
{
    g_ptr_array_add(seeds, SEED("\x80\x02}q\0(X\1\0\0\0k]q\1(K\1M\0\1J\xff\xff\xff\xffh\1eU\1zN"
                                "uK\2G?\xf0\0\0\0\0\0\0s."));
    g_ptr_array_add(seeds, SEED("\x80\x05\x95\0\0\0\0\0\0\0\0(\x8c\1k\x94\x8f(\x88\x89\x90(C\1z\x91"
                                "\x8a\x09zzzzzzzzz\x8a\1\xff\x86)\x85]2ah\0\x87(N1N0t."));
}

static void check_object(const Pickle *pickle, pickle_value value)
{
    enum pickle_type type = pickle_type(pickle, value);
    guint32 length = pickle_length(pickle, value);
    g_assert_true(type != PICKLE_MISSING && (type != PICKLE_DICT || length % 2 == 0));
    if (type < PICKLE_TUPLE)
        g_assert_true(pickle_bytes(pickle, value)[length] == '\0');
    for (guint32 i = 0; type >= PICKLE_TUPLE && i < length; i++)
        g_assert_true(pickle_type(pickle, pickle_item(pickle, value, i)) != PICKLE_MISSING);
    g_assert_true(type == PICKLE_DICT || !pickle_get(pickle, value, "k"));
}

static gboolean run(const char *input, gsize size)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Source) source = source_open(scratch_write("input", input, size), NULL);
    g_autoptr(Pickle) pickle = pickle_read(source, 1, "data", &error);
    g_assert_true((pickle == NULL) != (error == NULL));
    for (pickle_value value = 1; pickle && value < pickle_object_count(pickle); value++)
        check_object(pickle, value);
    return pickle != NULL;
}

/* Opcodes that take no operand, in any order. */
static void mutate_opcodes(GByteArray *input, GRand *random)
{
    static const char opcodes[] = "N])}2\x85\x94\x88\x8f(0aest\x86";
    replace_range(input, MAX(input->len, 1) - 1, 0, &opcodes[pick(random, sizeof opcodes - 1)], 1);
    if (pick(random, 2))
        mutate_bytes(input, random);
}

const struct target pickle_target = {"pickle", add_seeds, run, mutate_opcodes, .rounds = 400};
