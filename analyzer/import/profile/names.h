/* What the names in a profile mean. */
#pragma once

#include "import/profile/store.h"
#include "model/signatures/signature.h"

/* Sets its role, event and operation, from its kind and text. */
void name_set_meaning(struct name *name);

/* The kind of an event in the operator category. Before PyTorch 1.13, annotations were in that
 * category too. */
enum span_kind name_operator_kind(const char *text);

/* The kind of a python_function event. It also cuts from `text` what differs between calls of one
 * function, such as an object's address. */
enum span_kind name_shorten_python(char *text);

/* Splits "file.py(12): function" in place, and returns the function. */
const char *name_split_python(char *text, guint32 *line);

/* From any of PyTorch's and NCCL's spellings; 0 if it is not one. */
enum collective_operation name_collective(const char *text);

/* The bytes of one element, by either of PyTorch's spellings of its type; 0 if it is not known. */
guint name_element_size(const char *type);

/* From C++'s name for a tensor's elements; else DTYPE_UNKNOWN. */
enum dtype name_tensor_type(const char *text);

/* From "HtoD" or "Memcpy HtoD (Pageable -> Device)"; else EVENT_COPY_UNKNOWN. */
enum event_kind name_copy_direction(const char *text);

/* Cuts a call stack, "f.py(2): inner;g.py(9): outer", to the frames that `outer_stack` lacks. */
void name_cut_call_stack(char *text, const char *outer_stack);
