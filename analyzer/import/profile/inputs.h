/* The inputs of operators, as a profile with shapes lists them, and as a signature does. */
#pragma once

#include <jansson.h>

#include "import/profile/events.h"
#include "model/signatures/signature.h"

/* Keeps the event's lists, once for all events that have the same. Returns their number, or 0 if it
 * has none or the profile has too many different ones. */
guint32 inputs_keep(Profile *profile, const struct raw_event *event);

/* The bytes of the event's first input; FALSE if its type is not known. */
gboolean inputs_first_size(const struct raw_event *event, guint64 *bytes);

/* A new array of values, as trace_operators.h describes them. A tensor whose type the profile lacks
 * gets `likely_type`. */
json_t *inputs_to_values(const Profile *profile, guint32 number, enum dtype likely_type);
