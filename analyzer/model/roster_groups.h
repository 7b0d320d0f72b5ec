#pragma once

#include "model/roster.h"

/* The last part of roster_settle: joins memberships into groups. It needs to know the helpers and
 * the missing ranks, so it asserts that the roster is settled. */
void roster_join_groups(Roster *roster);
