/* Scenarios that use the dynamic loader, or hold its lock. */
#include <dlfcn.h>
#include <link.h>
#include <semaphore.h>

#include "stress.h"

typedef int object_visitor(struct dl_phdr_info *, size_t, void *);

static atomic_bool is_loader_slow;

#ifndef __SANITIZE_THREAD__
static int pause_briefly(struct dl_phdr_info *info, size_t size, void *data)
{
    usleep(300);
    return 1;
}

/* Makes each walk of the loader's list hold its lock for longer, so that a fork is likely to
 * happen meanwhile. ThreadSanitizer defines this function itself. */
int dl_iterate_phdr(object_visitor *visit, void *data)
{
    static int (*_Atomic real)(object_visitor *, void *);
    if (!real)
        real = dlsym(RTLD_NEXT, "dl_iterate_phdr");
    if (is_loader_slow)
        real(pause_briefly, NULL);
    return real(visit, data);
}

/* A later dlsym would clear the error that loader_errors checks. */
__attribute__((constructor)) static void find_real_function(void)
{
    dl_iterate_phdr(pause_briefly, NULL);
}
#endif

SCENARIO(forks)
{
    is_loader_slow = true;
    start_threads(4, work_until_joined);
    REPEAT (40) {
        for (long before = syncs; syncs == before;)
            sched_yield();
        pid_t child = fork();
        if (child == 0) {
            alarm(HANG_S);
            syncs = 0;
            is_loader_slow = false;
            require(dlopen(argument, RTLD_NOW), "the child loads a library");
            work_once(NULL);
            print_syncs();
            _exit(0);
        }
        require(status_of(child) == 0, "the child finishes");
    }
    join_threads(4);
}

SCENARIO(unloads)
{
    start_threads(3, work_until_joined);
    REPEAT (200) {
        void *library = dlopen(argument, RTLD_NOW);
        require(library, "the library loads");
        ((void (*)(void (*)(void)))dlsym(library, "call_back"))(sync_once);
        dlclose(library);
        require(!dlopen(argument, RTLD_NOW | RTLD_NOLOAD), "the library is unloaded");
    }
    join_threads(3);
}

SCENARIO(loader_errors)
{
    dlopen("/no/such/library.so", RTLD_NOW);
    sync_once();
    const char *message = dlerror();
    use_everything(NULL);
    puts(message ? message : "no error");
    printf("and then %s\n", dlerror() ? "another" : "none");
}

static sem_t is_stuck;

static int block_forever(struct dl_phdr_info *info, size_t size, void *data)
{
    sem_post(&is_stuck);
    return pause();
}

static void *hold_the_loader(void *data)
{
    dl_iterate_phdr(block_forever, data);
    return data;
}

SCENARIO(exit_past_a_stuck_thread)
{
    sync_once();
    stalltrace_step();
    sem_init(&is_stuck, 0, 0);
    start_threads(1, hold_the_loader);
    sem_wait(&is_stuck);
    print_syncs();
    _exit(0);
}
