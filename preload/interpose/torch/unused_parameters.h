/* Whether DDP looks for unused parameters, and whether any was unused. */
#pragma once

#include <stdbool.h>

/* Call it as a gradient reaches a parameter, just before DDP's hook for that parameter. */
void unused_parameters_note_gradient(bool is_defined);
