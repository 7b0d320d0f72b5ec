#include "import/profile/profile.h"

#include <string.h>

#include "format/trace_settings.h"
#include "import/profile/json.h"
#include "import/profile/replay.h"

static gboolean recognises(const guint8 *start, gsize size)
{
    gsize at = 0;
    while (at < size && g_ascii_isspace(start[at]))
        at++;
    return at < size && (start[at] == '{' || start[at] == '[');
}

static void write_setting(TraceWriter *writer, enum setting_name name, const char *value)
{
    struct setting_record record = {.name = name};
    trace_writer_add(writer, RECORD_SETTING, &record, sizeof record, (const char *[]){value, NULL});
}

static void write_gpu(TraceWriter *writer, const Profile *profile)
{
    if (profile->gpu_name->len == 0)
        return;
    write_setting(writer, SETTING_GPU_NAME, profile->gpu_name->str);
    /* AMD's GPUs have these numbers too, with another meaning. */
    if (strstr(profile->gpu_name->str, "AMD") || strstr(profile->gpu_name->str, "Radeon"))
        return;
    g_autofree char *capability = g_strdup_printf("%u.%u", profile->gpu_major, profile->gpu_minor);
    write_setting(writer, SETTING_GPU_CAPABILITY, capability);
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
    if (!writer)
        return FALSE;
    write_gpu(writer, profile);
    return profile_replay(profile, writer, source_name(source), error) &&
           trace_writer_finish(writer, error);
}

const struct importer profile_importer = {
    "a PyTorch profiler trace", (const char *const[]){".json", NULL}, recognises, read_profile};
