/* The loaded objects that native frames lie in. These call the loader: hold no lock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct address_range {
    uintptr_t start;
    uintptr_t end;
};

static inline bool range_holds(struct address_range range, uintptr_t address)
{
    return address >= range.start && address < range.end;
}

/* The extent of the object that holds `address`; empty if none does. */
struct address_range module_range(uintptr_t address);

/* These two are for addresses on the caller's own stack. */

/* The trace's number for the object that holds `address`, or 0, and the object's load bias. */
uint32_t module_define(uintptr_t address, uintptr_t *bias);

struct module_code {
    const char *path;            /* empty for the program itself, or if no object holds it */
    const uint8_t *unwind_index; /* its .eh_frame_hdr, or NULL */
};

struct module_code module_code_at(uintptr_t address);

/* Whether anything was loaded or unloaded since the previous call, on any thread. */
bool modules_changed(void);

/* The loader's count of them, when modules_changed last looked. */
uint64_t modules_unloads(void);

/* Counts the unloads of objects that frames were seen in. Their addresses may now be another's. */
uint32_t modules_generation(void);
