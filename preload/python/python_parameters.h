/* Recognises a model's parameters among Python objects. Hold the GIL. None of the job's code
 * runs. */
#pragma once

#include <stdint.h>

/* The parameter that `object` is, or else the first that it holds nearby: in an attribute, an
 * item, or a container that is one of those. NULL if there is none. Only its address is of use. */
const void *python_parameter_in(void *object);

enum python_part_kind {
    PART_NONE,   /* a number, a list, a function and so on */
    PART_OBJECT, /* a string, a dictionary, or an instance of a class */
    PART_TENSOR,
    PART_PARAMETER, /* or something that holds one */
    PART_MODULE,
};

/* What a value is to the model. */
struct python_part {
    enum python_part_kind kind;
    const void *item; /* the parameter or the module, or NULL */
    /* Tells the model's parts apart: a parameter, a module's first parameter, or a parameter's
     * name. Otherwise 0. A module's own address would not do, since a slice of layers is a new
     * module. */
    uint64_t identity;
};

/* `object` may be NULL. */
struct python_part python_part_of(void *object);
