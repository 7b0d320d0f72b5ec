#include "import/memory/pickle_store.h"

#include <string.h>

/* A value with this bit set is a small integer, held in the other bits. Any other value is an
 * object's index. */
#define SMALL_INTEGER 0x80000000U

static const struct {
    const char *name;
    gboolean has_bytes, has_items;
} types[] = {
    [PICKLE_MISSING] = {.name = "nothing"},
    [PICKLE_NONE] = {.name = "None"},
    [PICKLE_BOOL] = {.name = "a bool"},
    [PICKLE_INT] = {.name = "an integer"},
    [PICKLE_FLOAT] = {.name = "a float"},
    [PICKLE_BIG_INT] = {.name = "an integer", .has_bytes = TRUE},
    [PICKLE_STRING] = {.name = "a string", .has_bytes = TRUE},
    [PICKLE_BYTES] = {.name = "bytes", .has_bytes = TRUE},
    [PICKLE_TUPLE] = {.name = "a tuple", .has_items = TRUE},
    [PICKLE_LIST] = {.name = "a list", .has_items = TRUE},
    [PICKLE_SET] = {.name = "a set", .has_items = TRUE},
    [PICKLE_DICT] = {.name = "a dict", .has_items = TRUE},
};

struct object {
    enum pickle_type type;
    guint32 length;
    union {
        gint64 integer;
        double real;
        struct {
            guint32 start;    /* among the bytes or the items */
            guint32 capacity; /* for items */
        };
    };
};

void *pickle_grow(Pickle *pickle, struct pickle_area *area, gsize size)
{
    gsize needed = area->size + size;
    if (needed > area->capacity || !area->data) {
        gsize shortfall = needed - area->capacity;
        if (shortfall > pickle->bytes_left)
            return NULL;
        gsize spare = MIN(needed / 8 + 64, pickle->bytes_left - shortfall);
        gsize capacity = needed + spare;
        void *data = g_try_realloc(area->data, capacity);
        if (!data)
            return NULL;
        pickle->bytes_left -= capacity - area->capacity;
        *area = (struct pickle_area){data, area->size, capacity};
    }
    area->size = needed;
    return (char *)area->data + needed - size;
}

static pickle_value add_object(Pickle *pickle, struct object object)
{
    struct object *place = pickle_grow(pickle, &pickle->objects, sizeof object);
    if (!place)
        return 0;
    *place = object;
    return pickle_object_count(pickle) - 1;
}

Pickle *pickle_new(guint megabytes)
{
    Pickle *pickle = g_new0(Pickle, 1);
    /* With this limit, every offset into an area fits in 32 bits. */
    pickle->bytes_left = MIN((guint64)megabytes << 20, G_MAXUINT32);
    pickle_add(pickle, PICKLE_MISSING);
    if (pickle_object_count(pickle) == 0)
        g_clear_pointer(&pickle, pickle_free);
    return pickle;
}

void pickle_free(Pickle *pickle)
{
    g_free(pickle->objects.data);
    g_free(pickle->items.data);
    g_free(pickle->bytes.data);
    g_free(pickle);
}

pickle_value pickle_add(Pickle *pickle, enum pickle_type type)
{
    return add_object(pickle, (struct object){.type = type});
}

pickle_value pickle_add_integer(Pickle *pickle, enum pickle_type type, gint64 number)
{
    if (type == PICKLE_INT && number >= 0 && number < SMALL_INTEGER)
        return SMALL_INTEGER | (guint32)number;
    return add_object(pickle, (struct object){type, .integer = number});
}

pickle_value pickle_add_float(Pickle *pickle, double number)
{
    return add_object(pickle, (struct object){PICKLE_FLOAT, .real = number});
}

pickle_value pickle_add_bytes(Pickle *pickle, enum pickle_type type, gsize start)
{
    guint32 length = (guint32)(pickle->bytes.size - start);
    char *end = pickle_grow(pickle, &pickle->bytes, 1);
    if (!end)
        return 0;
    *end = '\0';
    return add_object(pickle, (struct object){type, length, .start = (guint32)start});
}

static struct object *object_of(const Pickle *pickle, pickle_value value)
{
    return (struct object *)pickle->objects.data + (value & SMALL_INTEGER ? 0 : value);
}

static pickle_value *items_of(const Pickle *pickle, const struct object *object)
{
    return (pickle_value *)pickle->items.data + object->start;
}

/* Most containers are filled by one opcode, so they get no spare capacity. One that grows again is
 * moved, and its capacity doubles. */
static gboolean make_room(Pickle *pickle, struct object *object, gsize count)
{
    gsize capacity = MAX(object->length + count, 2 * (gsize)object->length);
    pickle_value *place = pickle_grow(pickle, &pickle->items, capacity * sizeof *place);
    if (!place)
        return FALSE;
    memcpy(place, items_of(pickle, object), object->length * sizeof *place);
    object->start = (guint32)(place - (pickle_value *)pickle->items.data);
    object->capacity = (guint32)capacity;
    return TRUE;
}

gboolean pickle_append(Pickle *pickle, pickle_value container, const pickle_value *items,
                       gsize count)
{
    struct object *object = object_of(pickle, container);
    if (count == 0)
        return TRUE;
    if (object->length + count > object->capacity && !make_room(pickle, object, count))
        return FALSE;
    memcpy(items_of(pickle, object) + object->length, items, count * sizeof *items);
    object->length += (guint32)count;
    return TRUE;
}

pickle_value pickle_root(const Pickle *pickle)
{
    return pickle->root;
}

guint32 pickle_object_count(const Pickle *pickle)
{
    return (guint32)(pickle->objects.size / sizeof(struct object));
}

enum pickle_type pickle_type(const Pickle *pickle, pickle_value value)
{
    return value & SMALL_INTEGER ? PICKLE_INT : object_of(pickle, value)->type;
}

const char *pickle_type_name(enum pickle_type type)
{
    return types[type].name;
}

guint32 pickle_length(const Pickle *pickle, pickle_value value)
{
    return object_of(pickle, value)->length;
}

gint64 pickle_integer(const Pickle *pickle, pickle_value value, gint64 otherwise)
{
    const struct object *object = object_of(pickle, value);
    if (value & SMALL_INTEGER)
        return value & ~SMALL_INTEGER;
    return object->type == PICKLE_INT || object->type == PICKLE_BOOL ? object->integer : otherwise;
}

double pickle_float(const Pickle *pickle, pickle_value value)
{
    const struct object *object = object_of(pickle, value);
    return object->type == PICKLE_FLOAT ? object->real : 0;
}

const char *pickle_bytes(const Pickle *pickle, pickle_value value)
{
    const struct object *object = object_of(pickle, value);
    return types[object->type].has_bytes ? (const char *)pickle->bytes.data + object->start : "";
}

pickle_value pickle_item(const Pickle *pickle, pickle_value value, guint32 index)
{
    const struct object *object = object_of(pickle, value);
    gboolean exists = types[object->type].has_items && index < object->length;
    return exists ? items_of(pickle, object)[index] : 0;
}

/* From the end, since a key that is set twice has its last value. */
pickle_value pickle_get(const Pickle *pickle, pickle_value dict, const char *key)
{
    const struct object *object = object_of(pickle, dict);
    size_t length = strlen(key);
    guint32 first = object->length - MIN(object->length, 2 * PICKLE_MOST_KEYS);
    for (guint32 i = object->length; object->type == PICKLE_DICT && i > first; i -= 2) {
        pickle_value each = items_of(pickle, object)[i - 2];
        if (pickle_length(pickle, each) == length && pickle_type(pickle, each) == PICKLE_STRING &&
            memcmp(pickle_bytes(pickle, each), key, length) == 0)
            return items_of(pickle, object)[i - 1];
    }
    return 0;
}
