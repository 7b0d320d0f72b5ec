/* Turns files that other tools wrote into the traces of one recording. */
#pragma once

#include "import/common/importer.h"

/* Imports a file, or those of a folder that are named like an importer's. */
gboolean import_path(Import *import, const char *path, GError **error);
