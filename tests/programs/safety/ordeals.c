/* Things that a job may do to its process, between CUDA calls: ordeals NAME [ARGUMENT].
 * Its output is the same in every run. The syncs that it made go to standard error. */
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stalltrace.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define KB ((size_t)1024)
#define REPEAT(times) for (int repeat = 0; repeat < (times); repeat++)

enum {
    HANG_S = 100,
    MAX_THREADS = 64,
};

typedef void *work_fn(void *);

static atomic_long syncs;
static atomic_bool is_over;
static pthread_t threads[MAX_THREADS];
static const char *argument;

static void require(bool holds, const char *what)
{
    if (!holds) {
        printf("failed: %s\n", what);
        exit(1);
    }
}

static __attribute__((noinline)) void sync_once(void)
{
    errno = EDOM;
    cudaDeviceSynchronize();
    require(errno == EDOM, "errno is kept");
    syncs++;
}

static void tell_syncs(void)
{
    fflush(stdout);
    dprintf(STDERR_FILENO, "syncs %d %ld\n", getpid(), syncs);
}

static void allocate(void)
{
    void *volatile block = malloc(100);
    free(block);
}

static void start_threads(int count, work_fn *work)
{
    REPEAT (count)
        require(pthread_create(&threads[repeat], NULL, work, NULL) == 0, "a thread starts");
}

static void join_threads(int count)
{
    is_over = true;
    REPEAT (count)
        pthread_join(threads[repeat], NULL);
}

static void *work_once(void *data)
{
    sync_once();
    allocate();
    return data;
}

/* The pauses leave two cores to the other tests. */
static void *work_until_over(void *data)
{
    while (!is_over) {
        REPEAT (50)
            work_once(data);
        usleep(200);
    }
    return data;
}

static int status_of(pid_t child)
{
    int status = -1;
    waitpid(child, &status, 0);
    return status;
}

/* Each level is on a new page, which an unwinder has to check before it reads it. */
static void descend(int levels) /* NOLINT(misc-no-recursion) */
{
    volatile char page[4 * KB];
    page[0] = 0;
    if (levels > 0)
        descend(levels - 1);
    else
        sync_once();
    page[1] = page[0];
}

static void *work_deep_down(void *data)
{
    descend(20);
    return data;
}

static void descriptors(void)
{
    sync_once();
    printf("the next descriptor is %d\n", dup(0));
    REPEAT (1024)
        close(3 + repeat);
    REPEAT (256) {
        int file = memfd_create("own", 0);
        require(file == 3 + repeat && pwrite(file, "contents", 8, 0) == 8, "a file is made");
    }
    start_threads(4, work_deep_down);
    join_threads(4);
    stalltrace_step();
    REPEAT (256) {
        char text[16] = "";
        bool is_intact = read(3 + repeat, text, sizeof text) == 8 && strcmp(text, "contents") == 0;
        require(is_intact, "the job's files are neither read, written nor closed");
    }
}

typedef int object_visitor(struct dl_phdr_info *, size_t, void *);

static atomic_bool is_loader_slow;

#ifndef __SANITIZE_THREAD__
static int dawdle(struct dl_phdr_info *info, size_t size, void *data)
{
    usleep(300);
    return 1;
}

/* While forks go on, whoever walks the loader's list is slow to let go of its lock. The sanitizer
 * has a function of this name itself. */
int dl_iterate_phdr(object_visitor *visit, void *data)
{
    static int (*_Atomic real)(object_visitor *, void *);
    if (!real)
        real = dlsym(RTLD_NEXT, "dl_iterate_phdr");
    if (is_loader_slow)
        real(dawdle, NULL);
    return real(visit, data);
}

/* Or its dlsym would clear an error later. */
__attribute__((constructor)) static void find_real_function(void)
{
    dl_iterate_phdr(dawdle, NULL);
}
#endif

static void forks(void)
{
    is_loader_slow = true;
    start_threads(4, work_until_over);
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
            tell_syncs();
            _exit(0);
        }
        require(status_of(child) == 0, "the child finishes");
    }
    join_threads(4);
}

static void unloads(void)
{
    start_threads(3, work_until_over);
    REPEAT (200) {
        void *library = dlopen(argument, RTLD_NOW);
        require(library, "the library loads");
        ((void (*)(void (*)(void)))dlsym(library, "call_back"))(sync_once);
        dlclose(library);
        require(!dlopen(argument, RTLD_NOW | RTLD_NOLOAD), "the library is unloaded");
    }
    join_threads(3);
}

/* Goes through every table that the recorder shares between threads. */
static void *use_everything(void *data)
{
    char pageable[128] = "";
    dim3 one = {1, 1, 1};
    cudaStream_t stream = (cudaStream_t)pageable;
    cudaEvent_t event = (cudaEvent_t)pageable;
    REPEAT (20) {
        void *device, *pinned;
        cudaGraph_t graph = (cudaGraph_t)pageable;
        require(!cudaMalloc(&device, 128) && !cudaMallocHost(&pinned, 128), "memory is given");
        cudaMemcpyAsync(device, pinned, 128, cudaMemcpyHostToDevice, stream);
        cudaEventRecord(event, stream);
        cudaMemcpy(device, pageable, 128, cudaMemcpyDefault);
        cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed);
        cudaStreamWaitEvent(stream, event, 0);
        cudaLaunchKernel(use_everything, one, one, NULL, 0, stream);
        cudaStreamEndCapture(stream, &graph);
        cudaGraphLaunch((cudaGraphExec_t)graph, stream);
        cudaFree(device);
        cudaFreeHost(pinned);
        work_once(data);
        stalltrace_step();
    }
    return data;
}

static void many_threads(void)
{
    start_threads(MAX_THREADS, use_everything);
    join_threads(MAX_THREADS);
}

/* With no NCCL these fail, and only the recorder has them. */
static void *reduce(void *data)
{
    int (*all_reduce)(void *, void *, size_t, int, int, void *, void *) =
        dlsym(RTLD_DEFAULT, "ncclAllReduce");
    REPEAT (all_reduce ? 200 : 0) {
        all_reduce(data, data, 1, 0, 0, &syncs, NULL);
        work_once(data);
        usleep(4000); /* long enough for the recorder's own thread to write */
    }
    return data;
}

static void collectives(void)
{
    start_threads(4, reduce);
    join_threads(4);
}

static long peak_kb(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

static void *allocate_often(void *data)
{
    REPEAT (99)
        allocate();
    return work_once(data);
}

/* Steps of 100 threads, one after the other. */
static void churn(void)
{
    long early_kb = 0;
    for (int step = 0; step < 15; step++) {
        REPEAT (100) {
            start_threads(1, allocate_often);
            join_threads(1);
        }
        stalltrace_step();
        early_kb = step == 4 ? peak_kb() : early_kb;
    }
    require(peak_kb() - early_kb < 1024, "memory stays flat");
}

static atomic_int signals_handled;

static void count_signal(int number)
{
    signals_handled += number == SIGUSR1;
}

static void signals(void)
{
    sigset_t mask;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = count_signal}, NULL);
    start_threads(2, work_until_over);
    REPEAT (300) {
        pthread_kill(threads[repeat % 2], SIGUSR1);
        while (signals_handled == repeat)
            usleep(50);
        stalltrace_step();
    }
    join_threads(2);
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    printf("%d handled, mask is empty: %d\n", signals_handled, sigisemptyset(&mask));
}

static void leave_at_once(int number)
{
    _exit(number);
}

/* Most of these signals arrive inside the recorder, and some while it holds its lock. */
static void exits_in_handlers(void)
{
    signal(SIGUSR1, leave_at_once);
    REPEAT (20) {
        pid_t child = fork();
        if (child == 0) {
            alarm(HANG_S);
            start_threads(2, work_until_over);
            while (syncs < 500)
                sched_yield();
            pthread_kill(threads[0], SIGUSR1);
            pause();
        }
        printf("%d\n", status_of(child));
        fflush(stdout);
    }
}

static sem_t is_stuck;

static int stay_for_ever(struct dl_phdr_info *info, size_t size, void *data)
{
    sem_post(&is_stuck);
    return pause();
}

static void *hold_the_loader(void *data)
{
    dl_iterate_phdr(stay_for_ever, data);
    return data;
}

static void exit_past_a_stuck_thread(void)
{
    sync_once();
    stalltrace_step();
    sem_init(&is_stuck, 0, 0);
    start_threads(1, hold_the_loader);
    sem_wait(&is_stuck);
    tell_syncs();
    _exit(0);
}

/* With a page below it that cannot be touched. */
static stack_t small_stack(void)
{
    char *pages = mmap(NULL, 84 * KB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + 64 * KB, 20 * KB, PROT_READ | PROT_WRITE);
    return (stack_t){.ss_sp = pages + 64 * KB, .ss_size = 20 * KB};
}

static void sync_in_handler(int number)
{
    sync_once();
}

static void own_stacks(void)
{
    ucontext_t fiber, caller;
    getcontext(&fiber);
    fiber.uc_stack = small_stack();
    fiber.uc_link = &caller;
    makecontext(&fiber, sync_once, 0);
    swapcontext(&caller, &fiber);

    stack_t alternate = small_stack();
    struct sigaction action = {.sa_handler = sync_in_handler, .sa_flags = SA_ONSTACK};
    sigaltstack(&alternate, NULL);
    sigaction(SIGUSR1, &action, NULL);
    raise(SIGUSR1);
}

static void *sync_on_thread(void *data)
{
    sync_once();
    return data;
}

/* The raised limit reaches over the other threads' stacks, which were placed by the old one. */
static void raised_stack_limit(void)
{
    struct rlimit limit;
    pthread_attr_t attributes;
    getrlimit(RLIMIT_STACK, &limit);
    setrlimit(RLIMIT_STACK, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 20 * KB);
    require(pthread_create(threads, &attributes, sync_on_thread, NULL) == 0, "a thread starts");
    join_threads(1);
    own_stacks();
}

static void recurse_to(uintptr_t lowest) /* NOLINT(misc-no-recursion) */
{
    static long depth;
    if ((uintptr_t)__builtin_frame_address(0) > lowest) {
        if (depth++ % 10000 == 0)
            sync_once();
        recurse_to(lowest);
    } else {
        sync_once();
    }
    __asm__ volatile(""); /* no tail call */
}

/* To within 12 KB of the main thread's limit. */
static void recursion(void)
{
    pthread_attr_t attributes;
    struct rlimit limit;
    void *lowest;
    size_t size;
    getrlimit(RLIMIT_STACK, &limit);
    limit.rlim_cur = 4 * KB * KB;
    setrlimit(RLIMIT_STACK, &limit);
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &lowest, &size);
    recurse_to((uintptr_t)lowest + 12 * KB);
}

/* None of these calls is a cancellation point, though they are the recorder's first. */
static void *work_with_cancel_pending(void *data)
{
    static char pageable[128 * KB];
    void *device;
    pthread_cancel(pthread_self());
    work_deep_down(data);
    cudaMalloc(&device, sizeof pageable);
    cudaMemcpy(device, pageable, sizeof pageable, cudaMemcpyHostToDevice);
    stalltrace_step();
    is_over = true;
    pthread_testcancel();
    return data;
}

static void cancel(void)
{
    void *result;
    start_threads(1, work_with_cancel_pending);
    pthread_join(threads[0], &result);
    require(is_over && result == PTHREAD_CANCELED, "the thread is cancelled where it asks to be");
    sync_once();
}

static sigjmp_buf timed_out;

static void jump_out(int number)
{
    siglongjmp(timed_out, number); /* NOLINT(bugprone-signal-handler, cert-sig30-c) */
}

static __attribute__((noinline)) void sync_from_deeper(void)
{
    volatile char room[4 * KB];
    room[0] = 0;
    sync_once();
    room[1] = room[0];
}

/* The mock runtime faults on this argument, so the jump leaves from inside it. */
static void jumps(void)
{
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = jump_out}, NULL);
    REPEAT (3) {
        if (!sigsetjmp(timed_out, 1))
            cudaGetDeviceCount(NULL);
        sync_from_deeper();
        cudaDeviceSynchronize();
        syncs++;
    }
}

static void loader_errors(void)
{
    dlopen("/no/such/library.so", RTLD_NOW);
    sync_once();
    const char *message = dlerror();
    use_everything(NULL);
    puts(message ? message : "no error");
    printf("and then %s\n", dlerror() ? "another" : "none");
}

static void subprocesses(void)
{
    char *const command[] = {"sh", "-c", "exit 3", NULL};
    sync_once();
    pid_t child = vfork(); /* NOLINT */
    if (child == 0) {
        execvp("no such program", command);
        _exit(2);
    }
    printf("%d\n", status_of(child));
    sync_once();
    if ((child = vfork()) == 0) { /* NOLINT */
        execvp("sh", command);
        _exit(2);
    }
    printf("%d\n", status_of(child));
    sync_once();
    posix_spawnp(&child, "sh", NULL, NULL, command, environ);
    printf("%d\n", status_of(child));
    sync_once();
    fflush(stdout);
    printf("%d\n", system("ls /proc/self/fd")); /* NOLINT(cert-env33-c) */
    sync_once();
}

static void exec_by(int way, const char *path, const char *file)
{
    char *const words[] = {"sh", "-c", "echo $0 $1 ${GIVEN-inherited}", "a", "b", NULL};
    char *const given[] = {"GIVEN=given", NULL};
    switch (way) {
    case 0:
        execl(path, words[0], words[1], words[2], words[3], words[4], NULL);
        break;
    case 1:
        execle(path, words[0], words[1], words[2], words[3], words[4], NULL, given);
        break;
    case 2:
        execlp(file, words[0], words[1], words[2], words[3], words[4], NULL);
        break;
    case 3:
        execv(path, words);
        break;
    case 4:
        execve(path, words, given);
        break;
    case 5:
        execvp(file, words);
        break;
    case 6:
        execvpe(file, words, given);
        break;
    default:
        fexecve(open(path, O_RDONLY), words, given);
    }
}

static void execs(void)
{
    REPEAT (8) {
        pid_t child = fork();
        if (child == 0) {
            sync_once();
            exec_by(repeat, "/dev/null", "no such program");
            printf("%s\n", strerror(errno));
            sync_once();
            tell_syncs();
            exec_by(repeat, "/bin/sh", "sh");
        }
        require(status_of(child) == 0, "the new program runs");
    }
}

static void killed_after_a_failed_exec(void)
{
    sync_once();
    exec_by(0, "/dev/null", NULL);
    tell_syncs();
    raise(SIGKILL);
}

static void nobody_reads_errors(void)
{
    int ends[2];
    require(pipe(ends) == 0, "a pipe is made");
    dup2(ends[1], STDERR_FILENO);
    close(ends[0]);
    sync_once();
    _exit(0);
}

/* Like a new user namespace, this is refused if there is a second thread. It needs no privilege. */
static void namespaces(void)
{
    REPEAT (20) {
        sync_once();
        stalltrace_step();
        printf("%d", unshare(CLONE_THREAD));
        sync_once();
        stalltrace_step();
        printf("%s\n", setns(-1, 0) ? strerror(errno) : "");
        struct stat tasks;
        require(stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink == 3, "one thread is left");
    }
}

static void *outlive_main(void *main_thread)
{
    pthread_join(*(pthread_t *)main_thread, NULL);
    REPEAT (3) {
        sync_once();
        stalltrace_step();
    }
    tell_syncs();
    puts("only an exit flushes this");
    return NULL;
}

static void main_thread_exits(void)
{
    static pthread_t main_thread;
    main_thread = pthread_self();
    sync_once();
    stalltrace_step();
    require(pthread_create(threads, NULL, outlive_main, &main_thread) == 0, "a thread starts");
    pthread_exit(NULL);
}

/* The signal would end the process if any thread took it. */
static void waits_for_a_signal(void)
{
    sigset_t wanted;
    sync_once();
    stalltrace_step();
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &wanted, NULL);
    kill(getpid(), SIGTERM);
    stalltrace_step();
    printf("%d\n", sigwaitinfo(&wanted, NULL));
}

/* exit flushes streams after every handler has run. The recorder's thread writes twice a second. */
static ssize_t fail_to_exec(void *cookie, const char *text, size_t size)
{
    exec_by(0, "/dev/null", NULL);
    usleep(700000);
    return (ssize_t)size;
}

static void fails_to_exec_after_exit(void)
{
    sync_once();
    fputs("late", fopencookie(NULL, "w", (cookie_io_functions_t){.write = fail_to_exec}));
}

static void closes_a_pipe(void)
{
    int ends[2];
    require(pipe(ends) == 0, "a pipe is made");
    sync_once();
    stalltrace_step();
    close(ends[1]);
    require(read(ends[0], &(char){0}, 1) == 0, "the pipe ends");
}

// clang-format off
#define ORDEAL(function) {#function, function}
// clang-format on

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } ordeals[] = {
        ORDEAL(descriptors),
        ORDEAL(forks),
        ORDEAL(unloads),
        ORDEAL(many_threads),
        ORDEAL(collectives),
        ORDEAL(churn),
        ORDEAL(signals),
        ORDEAL(exits_in_handlers),
        ORDEAL(exit_past_a_stuck_thread),
        ORDEAL(own_stacks),
        ORDEAL(raised_stack_limit),
        ORDEAL(recursion),
        ORDEAL(cancel),
        ORDEAL(jumps),
        ORDEAL(loader_errors),
        ORDEAL(subprocesses),
        ORDEAL(execs),
        ORDEAL(killed_after_a_failed_exec),
        ORDEAL(nobody_reads_errors),
        ORDEAL(namespaces),
        ORDEAL(main_thread_exits),
        ORDEAL(waits_for_a_signal),
        ORDEAL(closes_a_pipe),
        ORDEAL(fails_to_exec_after_exit),
    };
    alarm(2 * HANG_S);
    argument = argc > 2 ? argv[2] : NULL;
    for (size_t i = 0; argc > 1 && i < sizeof ordeals / sizeof *ordeals; i++) {
        if (strcmp(argv[1], ordeals[i].name) == 0) {
            ordeals[i].run();
            tell_syncs();
            return 0;
        }
    }
    return 2;
}
