/* Scenarios that close, reuse or depend on file descriptors. */
#include <sys/mman.h>

#include "stress.h"

SCENARIO(descriptors)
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

SCENARIO(nobody_reads_errors)
{
    int ends[2];
    require(pipe(ends) == 0, "a pipe is made");
    dup2(ends[1], STDERR_FILENO);
    close(ends[0]);
    sync_once();
    _exit(0);
}

SCENARIO(closes_a_pipe)
{
    int ends[2];
    require(pipe(ends) == 0, "a pipe is made");
    sync_once();
    stalltrace_step();
    close(ends[1]);
    require(read(ends[0], &(char){0}, 1) == 0, "the pipe ends");
}
