#pragma once

/* Prints one "stalltrace: ..." line on descriptor 2, bypassing the job's stdio. */
void warn_user(const char *format, ...) __attribute__((format(printf, 1, 2)));
