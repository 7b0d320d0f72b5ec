#include "symbols/object_file.h"

/* bfd.h insists on being part of an autoconf package. */
#define PACKAGE "stalltrace"
#include <bfd.h>
#include <libiberty/demangle.h>
#include <stdlib.h>

#include "base/containers.h"
#include "base/error.h"
#include "format/module_identity.h"

enum {
    /* The demangler's stack use grows with the name. */
    MAX_MANGLED_LENGTH = 16384,
    MAX_PACKAGES_DWARF = 64 << 20,
};

/* The first fields of libbfd's private ELF symbol. There is no public call for a symbol's size, and
 * without the size a stripped function would get the name of the one before it. */
struct elf_symbol {
    asymbol symbol;
    bfd_vma value;
    bfd_vma size;
};

struct function {
    guint64 start;
    guint64 size;
    const char *name;
};

struct object_file {
    bfd *bfd;
    asymbol **symbols;
    GArray *functions; /* sorted by start */
    gboolean has_dwarf;
};

static guint64 start_of(const void *function)
{
    return ((const struct function *)function)->start;
}

static int compare_functions(const void *left, const void *right)
{
    return COMPARE(start_of(left), start_of(right));
}

static void read_functions(ObjectFile *object)
{
    bfd *file = object->bfd;
    gboolean stripped = !(bfd_get_file_flags(file) & HAS_SYMS);
    long bytes =
        stripped ? bfd_get_dynamic_symtab_upper_bound(file) : bfd_get_symtab_upper_bound(file);
    if (bytes <= 0)
        return;
    object->symbols = g_malloc0((gsize)bytes);
    long count = stripped ? bfd_canonicalize_dynamic_symtab(file, object->symbols)
                          : bfd_canonicalize_symtab(file, object->symbols);
    for (long i = 0; i < count; i++) {
        const struct elf_symbol *symbol = (const struct elf_symbol *)object->symbols[i];
        struct function function = {symbol->value, symbol->size, symbol->symbol.name};
        if ((symbol->symbol.flags & BSF_FUNCTION) && function.size > 0 &&
            function.start == bfd_asymbol_value(&symbol->symbol))
            g_array_append_val(object->functions, function);
    }
    g_array_sort(object->functions, compare_functions);
}

static gboolean has_identity(const bfd *file, const char *path, const char *wanted)
{
    char identity[MODULE_IDENTITY_SIZE];
    /* The recorder falls back on size and time when the build id is not in a loaded segment. */
    const struct bfd_build_id *id = strchr(wanted, '-') ? NULL : file->build_id;
    module_identity(identity, path, id ? id->data : NULL, id ? id->size : 0);
    return strcmp(identity, wanted) == 0;
}

/* No finding is placed in a package's native code, and Triton's 140 MB take ten seconds to read. */
static gboolean has_useful_dwarf(bfd *file, const char *path)
{
    const asection *dwarf = bfd_get_section_by_name(file, ".debug_info");
    return dwarf && (bfd_section_size(dwarf) <= MAX_PACKAGES_DWARF || !strstr(path, "-packages/"));
}

static void ignore_message(const char *format, va_list arguments)
{
    (void)format, (void)arguments;
}

ObjectFile *object_file_open(const char *path, const char *identity, GError **error)
{
    g_autoptr(ObjectFile) object = g_new0(ObjectFile, 1);
    object->functions = g_array_new(FALSE, FALSE, sizeof(struct function));
    bfd_init();
    bfd_set_error_handler(ignore_message);
    object->bfd = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? bfd_openr(path, NULL) : NULL;
    if (!object->bfd) {
        fail(error, "%s is missing or unreadable", path);
        return NULL;
    }
    object->bfd->flags |= BFD_DECOMPRESS;
    if (!bfd_check_format(object->bfd, bfd_object) ||
        bfd_get_flavour(object->bfd) != bfd_target_elf_flavour ||
        !has_identity(object->bfd, path, identity)) {
        fail(error, "%s has changed since the job ran", path);
        return NULL;
    }
    object->has_dwarf = has_useful_dwarf(object->bfd, path);
    read_functions(object);
    return g_steal_pointer(&object);
}

void object_file_free(ObjectFile *object)
{
    if (object->bfd)
        bfd_close(object->bfd);
    g_free(object->symbols);
    g_array_unref(object->functions);
    g_free(object);
}

static const char *function_at(const ObjectFile *object, guint64 address)
{
    guint after = array_upper_bound(object->functions, start_of, address);
    if (after == 0)
        return NULL;
    const struct function *function = &g_array_index(object->functions, struct function, after - 1);
    return address - function->start < function->size ? function->name : NULL;
}

static void report_frame(const char *symbol, const char *file, guint line, object_frame_fn *found,
                         void *data)
{
    /* Compilers name their clones NAME.cold, NAME.isra.0 and so on. */
    g_autofree char *name = g_strndup(symbol, strcspn(symbol, ".@"));
    /* Without DMGL_PARAMS there is no parameter list, and no return type before the name. */
    char *demangled = strlen(name) <= MAX_MANGLED_LENGTH
                          ? cplus_demangle_v3(name, DMGL_ANSI | DMGL_NO_RECURSE_LIMIT)
                          : NULL;
    found(demangled ? demangled : name, file && line ? file : "", file ? line : 0, data);
    free(demangled);
}

static asection *code_section_at(const ObjectFile *object, guint64 address)
{
    asection *section = object->bfd->sections;
    while (section && !((section->flags & SEC_CODE) && address - section->vma < section->size))
        section = section->next;
    return section;
}

void object_file_describe(ObjectFile *object, guint64 address, object_frame_fn *found, void *data)
{
    const char *symbol = function_at(object, address);
    const char *file = NULL;
    const char *function = NULL;
    unsigned line = 0;
    /* Without DWARF this call would scan every symbol, for each address. */
    asection *section = object->has_dwarf ? code_section_at(object, address) : NULL;
    if (section && bfd_find_nearest_line(object->bfd, section, object->symbols,
                                         address - section->vma, &file, &function, &line)) {
        const char *outer_file;
        const char *outer_function;
        unsigned outer_line;
        for (int depth = 0;
             depth < MAX_INLINED_FRAMES &&
             bfd_find_inliner_info(object->bfd, &outer_file, &outer_function, &outer_line);
             depth++) {
            report_frame(function ? function : "inlined", file, line, found, data);
            file = outer_file;
            function = outer_function;
            line = outer_line;
        }
    }
    if (symbol || (function && line))
        report_frame(symbol ? symbol : function, file, line, found, data);
}
