/* The loaded objects that native frames lie in. These call the loader: hold no lock. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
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

/* Its pointers lead into the loader's data, and last while the object is loaded. */
struct module {
    uintptr_t address; /* that it was found by */
    struct address_range range;
    uintptr_t bias;
    uint64_t key;     /* a hash of its place, name and build id */
    const char *name; /* empty for the program itself; NULL if no object holds the address */
    const uint8_t *eh_frame_hdr; /* or NULL */
    const uint8_t *build_id;
    size_t build_id_size;
};

/* The object that holds `address`. It must stay loaded, as one on the caller's own stack does. */
struct module module_find(uintptr_t address);

/* Has modules_generation count this object's unloading. */
void module_watch_for_unload(const struct module *module);

/* Whether anything was loaded or unloaded since the previous call, on any thread. */
bool modules_changed(void);

/* The loader's count of them, when modules_changed last looked. */
uint64_t modules_unloads(void);

/* Counts the unloads of objects that frames were seen in. Their addresses may now be another's. */
uint32_t modules_generation(void);
