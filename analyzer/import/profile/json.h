/* Streams a profile's JSON into the store. */
#pragma once

#include "import/common/source.h"
#include "import/profile/store.h"

/* Fails unless all of it is JSON, and a profile. */
gboolean profile_read_json(Profile *profile, Source *source, GError **error);
