/* Notices the end of an NVTX range. NVTX is compiled into its callers, so there is nothing to
 * interpose. The recorder offers itself as NVTX's injection library instead. */
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "base/compiler.h"
#include "base/config.h"
#include "interpose/watch/step_at.h"
#include "track/steps.h"
#include "write/recorder.h"

#define INJECTION_VARIABLE "NVTX_INJECTION64_PATH"

/* The recorder chooses range ids and string handles, and they only need to say whether the name
 * matches. */
enum {
    WANTED = 1,
    OTHER = 2,
};

static THREAD_LOCAL int depth;
static THREAD_LOCAL int wanted_depth; /* of the outermost open range that matches, or 0 */

static bool is_wanted(const char *name)
{
    return name && strcmp(name, config.step_at) == 0;
}

static bool is_wanted_wide(const wchar_t *name)
{
    char narrow[sizeof config.step_at + 1];
    return name && wcstombs(narrow, name, sizeof narrow) < sizeof narrow && is_wanted(narrow);
}

static bool describes_wanted(const nvtxEventAttributes_t *range)
{
    switch (range ? range->messageType : NVTX_MESSAGE_UNKNOWN) {
    case NVTX_MESSAGE_TYPE_ASCII:
        return is_wanted(range->message.ascii);
    case NVTX_MESSAGE_TYPE_UNICODE:
        return is_wanted_wide(range->message.unicode);
    case NVTX_MESSAGE_TYPE_REGISTERED:
        return (uintptr_t)range->message.registered == WANTED;
    default:
        return false;
    }
}

static uintptr_t handle_for(bool wanted)
{
    return wanted ? WANTED : OTHER;
}

static void range_end(nvtxRangeId_t range)
{
    if (range == WANTED && recorder_enter()) {
        steps_named_end(STEP_FROM_NVTX);
        recorder_leave();
    }
}

static int push(bool wanted)
{
    if (wanted && !wanted_depth)
        wanted_depth = depth + 1;
    return depth++;
}

static int range_pop(void)
{
    if (depth == 0)
        return -1;
    if (depth == wanted_depth) {
        wanted_depth = 0;
        range_end(WANTED);
    }
    return --depth;
}

/* Adapts NVTX's entry points, which differ only in how they pass the name. */
#define ADAPTER(type, name, call, ...) \
    static type name(__VA_ARGS__)      \
    {                                  \
        return call;                   \
    }
#define DOMAIN __attribute__((unused)) nvtxDomainHandle_t domain

ADAPTER(int, push_ascii, push(is_wanted(name)), const char *name)
ADAPTER(int, push_wide, push(is_wanted_wide(name)), const wchar_t *name)
ADAPTER(int, push_described, push(describes_wanted(range)), const nvtxEventAttributes_t *range)
ADAPTER(int, domain_push, push(describes_wanted(range)), DOMAIN, const nvtxEventAttributes_t *range)
ADAPTER(int, domain_pop, range_pop(), DOMAIN)
ADAPTER(uintptr_t, start_ascii, handle_for(is_wanted(name)), const char *name)
ADAPTER(uintptr_t, start_wide, handle_for(is_wanted_wide(name)), const wchar_t *name)
ADAPTER(uintptr_t, start_described, handle_for(describes_wanted(range)),
        const nvtxEventAttributes_t *range)
ADAPTER(uintptr_t, domain_start, start_described(range), DOMAIN, const nvtxEventAttributes_t *range)
ADAPTER(uintptr_t, register_ascii, start_ascii(name), DOMAIN, const char *name)
ADAPTER(uintptr_t, register_wide, start_wide(name), DOMAIN, const wchar_t *name)

static void domain_end(DOMAIN, nvtxRangeId_t range)
{
    range_end(range);
}

static const struct {
    NvtxCallbackModule module;
    unsigned id;
    void *function;
} callbacks[] = {
    {NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangePushA, push_ascii},
    {NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangePushW, push_wide},
    {NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangePushEx, push_described},
    {NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangePop, range_pop},
    {NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangeStartA, start_ascii},
    {NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangeStartW, start_wide},
    {NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangeStartEx, start_described},
    {NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangeEnd, range_end},
    {NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainRangePushEx, domain_push},
    {NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainRangePop, domain_pop},
    {NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainRangeStartEx, domain_start},
    {NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainRangeEnd, domain_end},
    {NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainRegisterStringA, register_ascii},
    {NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainRegisterStringW, register_wide},
};

EXPORT int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_export_table);

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_export_table)
{
    const NvtxExportTableCallbacks *exported = get_export_table(NVTX_ETID_CALLBACKS);
    for (size_t i = 0; exported && i < LENGTH(callbacks); i++) {
        NvtxFunctionTable table;
        unsigned size;
        if (exported->GetModuleFunctionTable(callbacks[i].module, &table, &size) &&
            callbacks[i].id < size && table[callbacks[i].id])
            *table[callbacks[i].id] = (NvtxFunctionPointer)callbacks[i].function;
    }
    return exported != NULL;
}

void step_at_watch_nvtx(void)
{
    /* Another tool's value stays. If no step is then found, the report says why that may be. */
    if (!getenv(INJECTION_VARIABLE))
        config_export(INJECTION_VARIABLE, config.recorder_path);
}
