/* The same large block of host memory, uploaded again and again. */
#include "detect/finding.h"

static int select_event(const struct event *event)
{
    return event->repeats_upload;
}

static void judge(struct finding *finding)
{
    /* A benchmark's batch never changes. */
    finding->is_harmless = finding->origin->category == CATEGORY_DATA;
    finding->severity = finding->is_harmless ? SEVERITY_NOTE : SEVERITY_WARNING;
    finding->message = "The same bytes are uploaded again from the same host address.";
    finding->fix = finding_calls_cuda_directly(finding)
                       ? "upload them once, and keep them in device memory."
                       : "move the tensor to the GPU once and keep it there; in a module, use "
                         "register_buffer.";
}

const struct rule repeated_upload = {"repeated-upload", .select = select_event, .judge = judge};
