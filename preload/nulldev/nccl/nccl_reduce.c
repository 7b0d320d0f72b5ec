/* Arithmetic on each of NCCL's types. Floats are combined as doubles, and rounded once. */
#include <math.h>
#include <string.h>

#include "nulldev/nccl/nccl.h"

static bool is_signed_integer(int type)
{
    return type == NCCL_INT8 || type == NCCL_INT32 || type == NCCL_INT64;
}

static bool is_integer(int type)
{
    return is_signed_integer(type) || type == NCCL_UINT8 || type == NCCL_UINT32 ||
           type == NCCL_UINT64;
}

/* `largest` is the code of the largest finite value. The 8-bit types saturate there. */
static const struct small_float {
    int fraction_bits, bias;
    uint32_t sign, largest;
    bool has_infinity, saturates;
} small_floats[] = {
    [NCCL_FLOAT16] = {10, 15, 0x8000, 0x7bff, true, false},
    [NCCL_BFLOAT16] = {7, 127, 0x8000, 0x7f7f, true, false},
    [NCCL_FLOAT8_E4M3] = {3, 7, 0x80, 0x7e, false, true},
    [NCCL_FLOAT8_E5M2] = {2, 15, 0x80, 0x7b, true, true},
};

static double decode(const struct small_float *format, uint32_t bits)
{
    uint32_t code = bits & (format->sign - 1);
    int exponent = (int)(code >> format->fraction_bits);
    uint32_t one = 1U << format->fraction_bits;
    double magnitude = NAN;
    if (code <= format->largest)
        magnitude = ldexp(code % one + (exponent ? one : 0),
                          (exponent ? exponent : 1) - format->bias - format->fraction_bits);
    else if (format->has_infinity && code == format->largest + 1)
        magnitude = INFINITY;
    return bits & format->sign ? -magnitude : magnitude;
}

static uint32_t encode(const struct small_float *format, double value)
{
    if (isnan(value))
        return format->sign - 1;
    int least = 1 - format->bias;
    int exponent = value == 0 || isinf(value) ? least : ilogb(value);
    exponent = exponent < least ? least : exponent;
    /* A fraction that rounds up to 2 carries into the exponent by itself. */
    double code = nearbyint(ldexp(fabs(value), format->fraction_bits - exponent)) +
                  ldexp(exponent - least, format->fraction_bits);
    uint32_t limit = format->saturates ? format->largest : format->largest + 1;
    return (code > limit ? limit : (uint32_t)code) | (signbit(value) ? format->sign : 0);
}

static uint64_t load_bits(const char *at, int type)
{
    uint64_t bits = 0;
    memcpy(&bits, at, nccl_type_size((uint32_t)type));
    return type == NCCL_INT8    ? (uint64_t)(int8_t)bits
           : type == NCCL_INT32 ? (uint64_t)(int32_t)bits
                                : bits;
}

static double load_float(const char *at, int type)
{
    float single;
    double wide;
    if (type == NCCL_FLOAT32)
        return *(float *)memcpy(&single, at, sizeof single);
    if (type == NCCL_FLOAT64)
        return *(double *)memcpy(&wide, at, sizeof wide);
    return decode(&small_floats[type], (uint32_t)load_bits(at, type));
}

static void store_float(char *at, int type, double value)
{
    if (type == NCCL_FLOAT32)
        memcpy(at, &(float){(float)value}, sizeof(float));
    else if (type == NCCL_FLOAT64)
        memcpy(at, &value, sizeof value);
    else
        memcpy(at, &(uint32_t){encode(&small_floats[type], value)}, nccl_type_size((uint32_t)type));
}

static double reduce_floats(const char *in, size_t stride, int parts, int type, enum reduction how)
{
    double result = load_float(in, type);
    for (int part = 1; part < parts; part++) {
        double next = load_float(in + (size_t)part * stride, type);
        result = how == REDUCE_PRODUCT ? result * next
                 : how == REDUCE_MAX   ? fmax(result, next)
                 : how == REDUCE_MIN   ? fmin(result, next)
                                       : result + next;
    }
    return how == REDUCE_AVERAGE ? result / parts : result;
}

static uint64_t reduce_integers(const char *in, size_t stride, int parts, int type,
                                enum reduction how)
{
    bool is_signed = is_signed_integer(type);
    uint64_t result = load_bits(in, type);
    for (int part = 1; part < parts; part++) {
        uint64_t next = load_bits(in + (size_t)part * stride, type);
        bool is_larger = is_signed ? (int64_t)next > (int64_t)result : next > result;
        if (how == REDUCE_MAX)
            result = is_larger ? next : result;
        else if (how == REDUCE_MIN)
            result = is_larger ? result : next;
        else if (how == REDUCE_PRODUCT)
            result *= next;
        else
            result += next;
    }
    if (how != REDUCE_AVERAGE)
        return result;
    return is_signed ? (uint64_t)((int64_t)result / parts) : result / (uint64_t)parts;
}

void nccl_reduce(void *out, const char *in, size_t count, int parts, int type,
                 enum reduction reduction)
{
    size_t size = nccl_type_size((uint32_t)type);
    for (size_t at = 0; at < count * size; at += size) {
        if (!is_integer(type))
            store_float((char *)out + at, type,
                        reduce_floats(in + at, count * size, parts, type, reduction));
        else
            memcpy((char *)out + at,
                   &(uint64_t){reduce_integers(in + at, count * size, parts, type, reduction)},
                   size);
    }
}

void nccl_scale(void *out, const void *in, size_t count, int type, const void *scalar)
{
    size_t size = nccl_type_size((uint32_t)type);
    for (size_t at = 0; at < count * size; at += size) {
        const char *element = (const char *)in + at;
        if (!is_integer(type))
            store_float((char *)out + at, type,
                        load_float(element, type) * load_float(scalar, type));
        else
            memcpy((char *)out + at,
                   &(uint64_t){load_bits(element, type) * load_bits(scalar, type)}, size);
    }
}
