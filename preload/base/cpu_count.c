#include "base/cpu_count.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

/* The file holds "QUOTA PERIOD", or "max PERIOD". 0 for no limit. */
static uint32_t quota(void)
{
    char text[64] = "", *end;
    int descriptor = open("/sys/fs/cgroup/cpu.max", O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return 0;
    ssize_t size = read(descriptor, text, sizeof text - 1);
    close(descriptor);
    unsigned long allowed = strtoul(text, &end, 10), period = strtoul(end, NULL, 10);
    return size > 0 && period > 0 ? (uint32_t)((allowed + period - 1) / period) : 0;
}

uint32_t cpu_count(void)
{
    static _Atomic uint32_t known;
    cpu_set_t set;
    if (!known && sched_getaffinity(0, sizeof set, &set) == 0) {
        uint32_t count = (uint32_t)CPU_COUNT(&set), limit = quota();
        known = limit > 0 && limit < count ? limit : count;
    }
    return known;
}
