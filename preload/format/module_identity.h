/* How a trace tells one build of a library from another: its build id, else size and time. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>

enum {
    MODULE_IDENTITY_SIZE = 96
};

static inline void module_identity(char out[MODULE_IDENTITY_SIZE], const char *path,
                                   const uint8_t *build_id, size_t build_id_size)
{
    struct stat file;
    out[0] = '\0';
    for (size_t i = 0; i < build_id_size && 2 * i + 2 < MODULE_IDENTITY_SIZE; i++)
        snprintf(out + 2 * i, 3, "%02x", build_id[i]);
    if (build_id_size == 0 && stat(path, &file) == 0)
        snprintf(out, MODULE_IDENTITY_SIZE, "%lld-%lld", (long long)file.st_size,
                 (long long)file.st_mtime);
}
