#include "import/profile/profile.h"

#include <string.h>

#include "import/profile/json.h"
#include "import/profile/replay.h"

static gboolean recognises(const guint8 *start, gsize size)
{
    gsize at = 0;
    while (at < size && g_ascii_isspace(start[at]))
        at++;
    return at < size && (start[at] == '{' || start[at] == '[');
}

static gboolean read_profile(Source *source, Import *import, GError **error)
{
    g_autoptr(Profile) profile = profile_new();
    if (!profile_read_json(profile, source, error))
        return FALSE;
    profile_arrange(profile);
    struct process_record process = {
        .start_unix_ns = (guint64)profile->base_unix_ns + (guint64)profile->begin_ns,
        .pid = profile->pid,
        .rank = profile->rank,
        .flags = PROCESS_FROM_PROFILE | PROCESS_SEES_ALL_WAITS,
        .world_size = profile->world_size,
    };
    g_autoptr(TraceWriter) writer =
        import_new_trace(import, source, process, profile->host->str, error);
    return writer && profile_replay(profile, writer, source_name(source), error) &&
           trace_writer_finish(writer, error);
}

const struct importer profile_importer = {
    "a PyTorch profiler trace", (const char *const[]){".json", NULL}, recognises, read_profile};
