/* The GPU inside the simulated CUPTI: one queue, in which each call gives its own duration. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    FOREIGN_KERNEL_NS = 50000, /* of any kernel of PyTorch's or Triton's */
};

enum simulated_kind {
    SIMULATED_KERNEL,
    SIMULATED_UPLOAD,
    SIMULATED_DOWNLOAD,
    SIMULATED_DEVICE_COPY,
    SIMULATED_PEER_COPY,
    SIMULATED_MEMSET,
};

struct simulated_graph;

struct simulated_call {
    enum simulated_kind kind;
    const char *name;
    uint64_t duration_ns, bytes;
    unsigned more;     /* pieces of work after the first, as in a graph */
    bool is_of_driver; /* a call of the driver, and not of the runtime */
    bool is_pinned;    /* the host's side of a copy */
    bool loses_its_times;
    const struct simulated_graph *graph; /* if set, the call queues its work and no other */
};

void simulated_gpu_queue(struct simulated_call call);
void simulated_gpu_wait(void);
void simulated_gpu_sync(bool is_of_device); /* a wait that CUPTI records */
void simulated_gpu_begin_capture(void);
const struct simulated_graph *simulated_gpu_end_capture(void);
void simulated_gpu_set_clock_forward(uint64_t ns);
