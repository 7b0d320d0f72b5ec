/* Keeps keys, tokens and passwords out of the source lines that recordings and reports quote. Text
 * that may be one becomes "...". docs/recording.md has the rules. `path` tells the language. */
#pragma once

/* A new string with as many lines as `text`, which is a whole file with plain line ends. */
char *secrets_blank_file(const char *path, const char *text);

/* A new string, for a single line without the rest of its file. The line may begin or end inside a
 * literal. */
char *secrets_blank_line(const char *path, const char *line);
