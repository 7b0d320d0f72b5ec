/* Where a stack is in the user's repository, for the formats that point at its lines. */
#pragma once

#include "gate/snapshot.h"

typedef struct repository {
    char *root;      /* with no symbolic links */
    char *files_url; /* of this commit on the CI service, or NULL */
} Repository;

/* The CI service's checkout, or the one around the working directory, or that directory. */
Repository *repository_find(void);
void repository_free(Repository *repository);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Repository, repository_free)

struct repository_line {
    const char *path; /* from the root. Interned, and not always UTF-8; NULL if there is none. */
    guint line;
    const struct frame *frame; /* NULL for a file that is not a source */
};

/* The place's own line if the repository has it, or else its innermost caller that it has. */
struct repository_line repository_line_of(const Repository *repository, const struct place *place);

/* A line of a file that the user named, such as the config. */
struct repository_line repository_line_in(const Repository *repository, const char *file,
                                          guint line);
