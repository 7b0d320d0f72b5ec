/* A kernel's parameters, read from its compiled code and from its name. Each reader adds what it
 * finds to a signature that starts as zeros. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "nulldev/core/library.h"

enum {
    MAX_PARAMETERS = 1024,
};

struct signature {
    bool has_sizes; /* until then, its arguments cannot be read */
    bool has_code;  /* its PTX was read, so `is_read_only` is final */
    bool is_triton;
    size_t count;
    struct parameter {
        uint16_t size;
        bool is_read_only;
    } parameters[MAX_PARAMETERS];
};

/* A cubin, a fat binary or PTX. */
HIDDEN void signature_from_image(struct signature *signature, const char *name, const void *image);

/* Lines may end in NULs. */
HIDDEN void signature_from_ptx(struct signature *signature, const char *name, const char *text,
                               size_t size);

/* The name is the weakest source, so this changes nothing that the signature has from PTX, and no
 * size that it has from a cubin. It also gives the demangled name, without template arguments. */
HIDDEN void signature_from_name(struct signature *signature, const char *name, char *plain_name,
                                size_t size);
