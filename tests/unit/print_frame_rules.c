/* print_frame_rules LIBRARY: prints the rule for each hexadecimal address on its input. */
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

#include "stack/frame_rule.h"

static const uint8_t *unwind_index_of(const struct link_map *library)
{
    const ElfW(Ehdr) *header = (const void *)library->l_addr;
    const ElfW(Phdr) *segments = (const void *)(library->l_addr + header->e_phoff);
    for (size_t i = 0; i < header->e_phnum; i++)
        if (segments[i].p_type == PT_GNU_EH_FRAME)
            return (const uint8_t *)(library->l_addr + segments[i].p_vaddr);
    return NULL;
}

int main(int argc, char **argv)
{
    static const char *const shapes[] = {
        [FRAME_UNUSUAL] = "unusual", [FRAME_OUTERMOST] = "outermost", [FRAME_FROM_SP] = "rsp",
        [FRAME_FROM_BP] = "rbp",     [FRAME_REALIGNED] = "realigned",
    };
    const struct link_map *library = argc == 2 ? dlopen(argv[1], RTLD_LAZY) : NULL;
    if (!library)
        return 2;
    for (char line[32]; fgets(line, sizeof line, stdin);) {
        struct frame_rule rule =
            frame_rule_find(unwind_index_of(library), library->l_addr + strtoul(line, NULL, 16));
        printf("%s %d %d\n", shapes[rule.shape], 8 * rule.words, 8 * rule.saved_bp);
    }
    return 0;
}
