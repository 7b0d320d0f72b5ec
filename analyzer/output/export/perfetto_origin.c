#include "output/export/perfetto_origin.h"

static void describe_place(Packets *packets, const char *name, const struct frame *frame)
{
    g_autofree char *place =
        frame->line ? g_strdup_printf("%s:%u", frame->file, frame->line) : NULL;
    packets_text(packets, name, place ? place : frame->file);
}

void perfetto_describe_origin(Packets *packets, const char *category, const struct origin *origin)
{
    packets_category(packets, category);
    describe_place(packets, "at", origin->location);
    packets_text(packets, "function", origin->location->function);
    packets_text(packets, "source", origin->location->source);
    if (origin->user && origin->user != origin->location)
        describe_place(packets, "called_from", origin->user);
    packets_text(packets, "call", origin->call);
}
