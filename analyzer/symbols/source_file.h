/* Source files, read for the lines that a report quotes. */
#pragma once

#include <glib.h>

/* The file's lines, with their secrets blanked. There are none if it cannot be read, or was edited
 * after the job started: a wrong line under a finding is worse than no line. */
GPtrArray *source_file_read(const char *path, guint64 job_start_unix_ns);

/* A new UTF-8 string: the line and those that close its brackets, trimmed and cut to a readable
 * length. NULL if there is no such line. */
char *source_file_line(const GPtrArray *lines, guint number);
