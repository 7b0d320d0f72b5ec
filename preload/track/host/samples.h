/* Hands samples from the sampler's thread to the one that ends a step, which writes them. Neither
 * ever waits for the other, and the sampler's never takes the recorder's lock. */
#pragma once

#include "format/trace_host.h"
#include "python/python_sample.h"

enum sample_kind {
    SAMPLE_OF_MODEL, /* or the optimizer. These are not kept. */
    SAMPLE_OF_LOOP,  /* the job's other code */
    SAMPLE_OF_INPUT, /* it may be: the analyzer decides */
};

struct sample {
    enum sample_kind kind;
    enum host_part part;
    uint64_t time_ns, duration_ns, asking_frames;
};

/* On the sampler's thread. `frames` are innermost first. The sample is lost if there is no room. */
void samples_add(struct sample sample, const struct sampled_frame *frames, size_t count);

/* Inside the recorder. Sums the samples so far by stack. It writes those of input, and those of the
 * loop if they come to `notable_ns`. Returns whether either deserves a close look in the next
 * steps. */
bool samples_write(uint64_t notable_ns);

void samples_reset_after_fork(void);
