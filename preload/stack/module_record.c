#include "stack/module_record.h"

#include <limits.h>
#include <stdlib.h>

#include "base/hash.h"
#include "format/module_identity.h"
#include "loader/modules.h"
#include "write/recorder.h"

uint32_t module_define(uintptr_t address, uintptr_t *bias)
{
    struct module module = module_find(address);
    *bias = module.bias;
    if (!module.name)
        return 0;
    uint64_t key = hash_word(module.key, modules_generation());
    uint32_t number = recorder_lookup(key);
    if (number)
        return number;

    char resolved[PATH_MAX];
    char identity[MODULE_IDENTITY_SIZE];
    const char *name = module.name[0] ? module.name : "/proc/self/exe";
    const char *path = realpath(name, resolved) ? resolved : name;
    module_identity(identity, path, module.build_id, module.build_id_size);
    module_watch_for_unload(&module);
    return recorder_define(key, RECORD_MODULE, NULL, 0, (const char *[]){path, identity, NULL});
}
