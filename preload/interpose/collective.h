/* One call of NCCL or gloo. Each builds some of its collectives from others, so only a thread's
 * outermost call is recorded. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct collective {
    const char *name;
    uint16_t flags;
    uint64_t bytes;
    bool is_outermost;
    bool succeeded;
    uint64_t start_ns;
};

void collective_begin(struct collective *call);

/* Suits a cleanup attribute. Only a call that succeeded is recorded. Both keep errno. */
void collective_end(const struct collective *call);
