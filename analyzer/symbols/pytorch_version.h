/* The version of PyTorch that a process ran. It is read from torch/version.py, whose first lines
 * are saved with the names. */
#pragma once

#include "symbols/names.h"

enum {
    PYTORCH_VERSION_LINES = 8
};

/* A new string, or NULL if no stack shows where PyTorch is. */
char *pytorch_version_file(const Trace *trace);

/* Interned, or NULL. */
const char *pytorch_version(const Names *names, const Trace *trace);
