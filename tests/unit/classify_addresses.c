/* classify_addresses LIBRARY ADDRESS...: prints the rule that each address's function matches. */
#include <stdio.h>

#include "classify/origin.h"
#include "format/module_identity.h"
#include "symbols/object_file.h"

struct context {
    StackTable *table;
    Classifier *classifier;
    const char *address;
};

static void print_rule(const char *function, const char *file, guint line, void *data)
{
    const struct context *context = data;
    struct frame frame = {FRAME_NATIVE, function, file, .line = line};
    const struct category_rule *rule = classifier_match(
        context->classifier, stack_table_frame(context->table, frame), TRAIT_CATEGORY);
    printf("%s %s\n", context->address, rule ? rule->text : "UNKNOWN");
}

int main(int argc, char **argv)
{
    char identity[MODULE_IDENTITY_SIZE];
    if (argc < 2)
        return 2;
    module_identity(identity, argv[1], NULL, 0);
    g_autoptr(ObjectFile) object = object_file_open(argv[1], identity, NULL);
    g_autoptr(Categories) categories = categories_load(NULL, NULL);
    g_autoptr(StackTable) table = stack_table_new();
    g_autoptr(Classifier) classifier = classifier_new(categories);
    for (int i = 2; object && i < argc; i++)
        object_file_describe(object, g_ascii_strtoull(argv[i], NULL, 16), print_rule,
                             &(struct context){table, classifier, argv[i]});
    return object == NULL;
}
