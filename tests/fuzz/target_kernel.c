/* The null device's readers of PTX, cubins, fat binaries and mangled names. An input is an image,
 * and also a name. */
#include <dlfcn.h>
#include <string.h>

#include "fuzz.h"
#include "nulldev/core/device.h"
#include "nulldev/kernels/kernels.h"
#include "nulldev/kernels/signature.h"

#define KERNEL "scatter"

void *null_find_original(const char *library, const char *symbol)
{
    return dlsym(dlopen(library, RTLD_LAZY), symbol);
}

static void add_seeds(GPtrArray *seeds)
{
    add_committed(seeds, "fuzz/seeds/" KERNEL ".*");
}

static gboolean run(const char *input, gsize size)
{
    g_autofree char *image = memcpy(g_malloc0(size + 1), input, size);
    struct signature from_image = {0}, from_name = {0};
    char plain_name[64];
    if (null_image_is_whole(image, size)) {
        g_autofree char *kept = g_memdup2(image, null_image_size(image));
        signature_from_image(&from_image, KERNEL, kept);
    }
    signature_from_name(&from_name, image, plain_name, sizeof plain_name);
    g_assert_cmpuint(MAX(from_image.count, from_name.count), <=, MAX_PARAMETERS);
    return from_image.has_sizes || from_name.count > 0;
}

static void mutate(GByteArray *input, GRand *random)
{
    (memchr(input->data, '\0', input->len) ? mutate_bytes : mutate_words)(input, random);
}

const struct target kernel_target = {"kernel", add_seeds, run, mutate, .rounds = 1000};
