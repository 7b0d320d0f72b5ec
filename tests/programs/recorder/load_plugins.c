/* load_plugins local|global|unload PLUGIN...: opens them all, then calls each one's probe twice.
 * With unload, it probes and closes each before it opens the next. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    void (*probes[8])(void) = {NULL};
    if (dlsym(RTLD_DEFAULT, "cudaMalloc"))
        puts("CUDA seems to be loaded already");
    for (int i = 2; i < argc && i < 8; i++) {
        int scope = strcmp(argv[1], "local") == 0 ? RTLD_LOCAL : RTLD_GLOBAL;
        void *plugin = dlopen(argv[i], RTLD_NOW | scope);
        if (!plugin || !(probes[i] = dlsym(plugin, "probe"))) {
            puts(dlerror());
            return 1;
        }
        if (strcmp(argv[1], "unload") == 0) {
            probes[i]();
            probes[i] = NULL;
            dlclose(plugin);
        }
    }
    for (int i = 0; i < 16; i++)
        if (probes[i % 8])
            probes[i % 8]();
    return 0;
}
