/* The images in tests/fuzz/seeds are scatter.ptx, as ptxas and fatbinary 13.2 write it. */
#include <elf.h>
#include <string.h>

#include "fuzz/fuzz.h"
#include "nulldev/kernels/kernels.h"
#include "nulldev/kernels/signature.h"
#include "suites.h"

enum { /* of the first entry in a fat binary */
    ENTRY_HEADER_SIZE = 20,
    ENTRY_SIZE = 24,
    ENTRY_COMPRESSED_SIZE = 32,
    ENTRY_FULL_SIZE = 72,
};

static GString *image_of(const char *suffix)
{
    g_autofree char *path = g_strconcat(TESTS_DIR "/fuzz/seeds/scatter.", suffix, NULL);
    g_autoptr(GBytes) file = committed_file(path);
    return g_string_new_len(g_bytes_get_data(file, NULL), (gssize)g_bytes_get_size(file));
}

/* From a block of just the size that cuModuleLoadData keeps, so that ASan sees a read past it. */
static struct signature signature_of(const GString *image)
{
    struct signature signature = {0};
    g_autofree char *kept = g_memdup2(image->str, null_image_size(image->str));
    signature_from_image(&signature, "scatter", kept);
    return signature;
}

START_TEST(each_kind_of_image_gives_the_sizes_and_a_cut_one_is_not_whole)
{
    const char *const suffixes[] = {"ptx", "cubin", "fatbin", "zstd.fatbin", "lz4.fatbin"};
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        g_autoptr(GString) image = image_of(suffixes[i]);
        struct signature signature = signature_of(image);
        ck_assert(signature.has_sizes && null_image_is_whole(image->str, image->len));
        ck_assert_uint_eq(signature.count, 4);
        ck_assert(signature.parameters[2].size == 4 && signature.parameters[3].size == 16);
        ck_assert_int_eq(signature.parameters[0].is_read_only, strcmp(suffixes[i], "cubin") != 0);
        for (gsize size = image->len / 2; i > 0 && size >= SELFMAG; size /= 2)
            ck_assert(!null_image_is_whole(g_string_truncate(image, size)->str, size));
    }
}

START_TEST(an_entry_with_impossible_sizes_is_passed_over)
{
    const struct {
        size_t offset, width;
        int byte;
    } changes[] = {{ENTRY_HEADER_SIZE, 12, 0}, /* it would never end */
                   {ENTRY_HEADER_SIZE, 4, 0xff},
                   {ENTRY_SIZE, 8, 0xff},
                   {ENTRY_COMPRESSED_SIZE, 4, 0x7f},
                   {ENTRY_FULL_SIZE, 8, 0x7f}};
    for (size_t i = 0; i < G_N_ELEMENTS(changes); i++) {
        g_autoptr(GString) image = image_of("zstd.fatbin");
        memset(image->str + changes[i].offset, changes[i].byte, changes[i].width);
        /* The PTX is in the second entry, which is found if the first one's length is sound. */
        ck_assert_int_eq(signature_of(image).has_sizes, changes[i].offset >= ENTRY_COMPRESSED_SIZE);
    }
}

START_TEST(a_section_name_outside_the_cubin_is_not_read)
{
    g_autoptr(GString) image = image_of("cubin");
    Elf64_Ehdr header;
    memcpy(&header, image->str, sizeof header);
    for (size_t i = 0; i < header.e_shnum; i++)
        memset(image->str + header.e_shoff + i * sizeof(Elf64_Shdr), 0x7f, sizeof(Elf64_Word));
    ck_assert(!signature_of(image).has_sizes);
}

/* Each link of such a chain takes a pass over all of them. */
static bool is_read_only_beside_chain(int links)
{
    g_autoptr(GString) text = g_string_new(".entry scatter(.param .u64 p) { st.u64 [%r0], 0;");
    for (int i = 0; i < links; i++)
        g_string_append_printf(text, "mov.u64 %%r%d, %%r%d;", i, i + 1);
    return signature_of(g_string_append(text, "}")).parameters[0].is_read_only;
}

START_TEST(a_flow_that_does_not_settle_soon_reaches_every_parameter)
{
    ck_assert(is_read_only_beside_chain(20));
    ck_assert(!is_read_only_beside_chain(300));
}

SUITE(signatures, each_kind_of_image_gives_the_sizes_and_a_cut_one_is_not_whole,
      an_entry_with_impossible_sizes_is_passed_over, a_section_name_outside_the_cubin_is_not_read,
      a_flow_that_does_not_settle_soon_reaches_every_parameter)
