/* One process of the job, once its steady steps are known. */
#pragma once

#include "classify/origin.h"
#include "detect/steady.h"

struct rank {
    const Trace *trace;
    const Timeline *timeline;
    struct steady steady;

    /* The whole job's, which outlast the rest. */
    Classifier *classifier;
    StackTable *stacks;
    GPtrArray *notices;
};
