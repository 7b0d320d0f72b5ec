/* Recognises a model's parameters among Python objects. Hold the GIL. None of the job's code
 * runs. */
#pragma once

/* The parameter that `object` is, or else the first that it holds nearby: in an attribute, an
 * item, or a container that is one of those. NULL if there is none. Only its address is of use. */
const void *python_parameter_in(void *object);
