/* A memory snapshot, through the pickle reader, the importer, the gate and every format. */
#include <string.h>

#include "pipeline.h"

enum {
    TRIES = 200
};

static void add_seeds(GPtrArray *seeds)
{
    add_committed(seeds, "fuzz/seeds/*.pickle");
}

/* Bytes of the operand, for the opcodes of numbers and of references. */
static guint operand_size(const guint8 *at)
{
    return strchr("Kh", at[0]) ? 1
           : at[0] == 'M'      ? 2
           : at[0] == 'J'      ? 4
           : at[0] == 0x8a     ? at[1]
                               : 0;
}

/* Changes one number or reference, or gives it the value of another like it. */
static void mutate_operand(GByteArray *input, GRand *random)
{
    guint8 *first = NULL;
    for (guint i = 0; i < TRIES && input->len > 2 + sizeof(guint64); i++) {
        guint8 *at = input->data + pick(random, input->len - 2 - sizeof(guint64));
        guint size = at[0] ? operand_size(at) : 0, skip = at[0] == 0x8a ? 2 : 1;
        if (size == 0 || size > sizeof(guint64) || (first && first[0] != at[0]))
            continue;
        if (first) {
            memmove(first + skip, at + skip, size);
            return;
        }
        if (pick(random, 2)) {
            memcpy(at + skip, &(guint64){pick_number(random)}, size);
            return;
        }
        first = at;
    }
    mutate_bytes(input, random);
}

const struct target snapshot_target = {"snapshot", add_seeds, pipeline_import, mutate_operand,
                                       .rounds = 60};
