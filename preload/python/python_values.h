/* Reads Python's plain containers and values, with the GIL. No Python code runs, no exception is
 * left set, and objects are borrowed. Each takes NULL or an object of the wrong type, and then
 * gives NULL, 0 or "". */
#pragma once

#include <stdint.h>
#include <sys/types.h>

void *python_item(void *dict, const char *key);

/* From the object's own dictionary. */
void *python_field(void *object, const char *name);

/* From a module that is already imported. */
void *python_global(const char *module, const char *name);

ssize_t python_list_length(void *list);
ssize_t python_tuple_length(void *tuple);
const char *python_text(void *string);

/* 0 unless it is positive. */
uint32_t python_number(void *integer);
