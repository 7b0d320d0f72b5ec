/* Turns a table's (type, name) pairs into a parameter list, EACH(PARAMETER, ...), or into an
 * argument list, EACH(ARGUMENT, ...). */
#pragma once

// clang-format off
#define PARAMETER(type, name) type name
#define ARGUMENT(type, name) name

#define EACH_1(f, x) f x
#define EACH_2(f, x, ...) f x, EACH_1(f, __VA_ARGS__)
#define EACH_3(f, x, ...) f x, EACH_2(f, __VA_ARGS__)
#define EACH_4(f, x, ...) f x, EACH_3(f, __VA_ARGS__)
#define EACH_5(f, x, ...) f x, EACH_4(f, __VA_ARGS__)
#define EACH_6(f, x, ...) f x, EACH_5(f, __VA_ARGS__)
#define EACH_7(f, x, ...) f x, EACH_6(f, __VA_ARGS__)
#define EACH_8(f, x, ...) f x, EACH_7(f, __VA_ARGS__)
#define EACH_9(f, x, ...) f x, EACH_8(f, __VA_ARGS__)
#define EACH_10(f, x, ...) f x, EACH_9(f, __VA_ARGS__)
#define EACH_11(f, x, ...) f x, EACH_10(f, __VA_ARGS__)
#define TWELFTH(a, b, c, d, e, f, g, h, i, j, k, twelfth, ...) twelfth
#define EACH(f, ...) \
    TWELFTH(__VA_ARGS__, EACH_11, EACH_10, EACH_9, EACH_8, EACH_7, EACH_6, EACH_5, EACH_4, EACH_3, EACH_2, EACH_1, )(f, __VA_ARGS__)
// clang-format on
