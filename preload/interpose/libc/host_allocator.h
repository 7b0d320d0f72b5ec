/* The malloc family is interposed, counted, and forwarded to the next allocator. */
#pragma once

/* An allocator such as jemalloc has an operator new of its own, which does not call malloc. This
 * counts PyTorch's calls of that. Call it once PyTorch is loaded, holding no lock. */
void host_allocator_attach(void);
