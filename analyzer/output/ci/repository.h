/* Where a stack is in the user's repository, for the formats that point at its lines. */
#pragma once

#include "gate/digest.h"
#include "output/ci/line_map.h"

typedef struct repository {
    char *root; /* with no symbolic links */
    /* The rest is NULL outside a CI service. */
    char *files_url;       /* a commit and a path follow it */
    char *tested_commit;   /* for a pull request, usually a merge that is later thrown away */
    char *reviewed_commit; /* the one that the service shows with the job: a pull request's head */
    LineMap *to_reviewed;  /* NULL if they are the same, or git cannot compare them */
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

/* The place's own line if that is in the repository, or else the innermost caller that is. */
struct repository_line repository_line_of(const Repository *repository, const struct place *place);

/* A line of a file that the user named, such as the config. */
struct repository_line repository_line_in(const Repository *repository, const char *file,
                                          guint line);

/* The same line in the reviewed commit. Its path is NULL if that commit lacks the line, as when it
 * came from the base branch. If git cannot tell, the line stays as it is. */
struct repository_line repository_reviewed_line(const Repository *repository,
                                                const struct repository_line *line);

/* A line's page on the CI service as a new string, or NULL outside one. The page is in the reviewed
 * commit where it can be, and `line` then moves there too. */
char *repository_link(const Repository *repository, struct repository_line *line);
