#include "interpose/torch/bindings.h"

#include "api/torch_symbols.h"
#include "loader/patch.h"

void bindings_replace(struct python_method *methods, struct python_method replacement,
                      void **original)
{
    struct elf_object object;
    while (methods && methods->name && strcmp(methods->name, replacement.name) != 0)
        methods++;
    if (!methods || !methods->name || *original || methods->flags != replacement.flags ||
        !elf_find(TORCH_PYTHON_LIBRARY, &object) || !elf_segment_of(&object, methods))
        return;
    void **slot = (void **)&methods->function;
    *original = *slot;
    patch_write(&object, slot, replacement.function);
}
