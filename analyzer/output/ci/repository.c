#include "output/ci/repository.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

static const char *variable(const char *name)
{
    const char *value = g_getenv(name);
    return value && value[0] ? value : NULL;
}

static char *resolved(const char *path)
{
    char *real = realpath(path, NULL);
    return real ? real : g_canonicalize_filename(path, NULL);
}

static gboolean is_checkout(const char *folder)
{
    g_autofree char *git = g_build_filename(folder, ".git", NULL);
    return g_file_test(git, G_FILE_TEST_EXISTS);
}

/* The CI workspace is the root if it is a checkout. A job may check out into a folder of it
 * instead, so otherwise the search goes up from the working directory. */
static char *find_root(void)
{
    const char *workspace = variable("GITHUB_WORKSPACE");
    workspace = workspace ? workspace : variable("CI_PROJECT_DIR");
    if (workspace && is_checkout(workspace))
        return resolved(workspace);
    g_autofree char *outermost = resolved(workspace ? workspace : "/");
    char *folder = resolved(".");
    while (folder && !is_checkout(folder)) {
        g_autofree char *inner = folder;
        gboolean is_last = strcmp(inner, outermost) == 0 || strcmp(inner, "/") == 0;
        folder = is_last ? NULL : g_path_get_dirname(inner);
    }
    return folder ? folder : resolved(workspace ? workspace : ".");
}

/* Only a hash is safe both in a URL and as an argument of git. */
static char *copy_if_hash(const char *text)
{
    return text && text[0] && !text[strspn(text, "0123456789abcdef")] ? g_strdup(text) : NULL;
}

/* On a pull request's events, GITHUB_SHA is a merge commit or another branch. */
static char *github_reviewed_commit(void)
{
    const char *path = variable("GITHUB_EVENT_PATH"), *head = NULL;
    json_auto_t *event = path ? json_load_file(path, JSON_ALLOW_NUL, NULL) : NULL;
    json_unpack(event, "{s{s{ss}}}", "pull_request", "head", "sha", &head);
    return copy_if_hash(head ? head : variable("GITHUB_SHA"));
}

/* `job_commit` is what the service checks out, unless the job asks for another. */
static void set_service(Repository *repository, const char *files_url, const char *job_commit)
{
    char *tested = checked_out_commit(repository->root);
    const char *reviewed = repository->reviewed_commit;
    repository->tested_commit = tested ? tested : copy_if_hash(job_commit);
    if (repository->tested_commit)
        repository->files_url = g_uri_escape_string(files_url, ":/", FALSE);
    if (tested && reviewed && strcmp(tested, reviewed) != 0)
        repository->to_reviewed = line_map_new(repository->root, tested, reviewed);
}

Repository *repository_find(void)
{
    const char *server = variable("GITHUB_SERVER_URL"), *name = variable("GITHUB_REPOSITORY");
    const char *project = variable("CI_PROJECT_URL");
    Repository *repository = g_new0(Repository, 1);
    repository->root = find_root();
    if (server && name) {
        g_autofree char *url = g_strdup_printf("%s/%s/blob", server, name);
        repository->reviewed_commit = github_reviewed_commit();
        set_service(repository, url, variable("GITHUB_SHA"));
    } else if (project) {
        g_autofree char *url = g_strdup_printf("%s/-/blob", project);
        repository->reviewed_commit = copy_if_hash(variable("CI_COMMIT_SHA"));
        set_service(repository, url, variable("CI_COMMIT_SHA"));
    }
    return repository;
}

void repository_free(Repository *repository)
{
    g_free(repository->root);
    g_free(repository->files_url);
    g_free(repository->tested_commit);
    g_free(repository->reviewed_commit);
    g_clear_pointer(&repository->to_reviewed, line_map_free);
    g_free(repository);
}

/* The file's interned path from the repository's root, or NULL if it is not in the repository. */
static const char *below_root(const Repository *repository, const char *folder, const char *file)
{
    g_autofree char *path = g_build_filename(g_path_is_absolute(file) ? "" : folder, file, NULL);
    g_autofree char *real = resolved(path);
    size_t length = strcmp(repository->root, "/") == 0 ? 0 : strlen(repository->root);
    if (strncmp(real, repository->root, length) != 0 || real[length] != '/' ||
        !g_file_test(real, G_FILE_TEST_IS_REGULAR))
        return NULL;
    return g_intern_string(real + length + 1);
}

/* The job may have run an installed copy of the repository's package, or in another folder, as in
 * a container. Then the file's short name finds it. */
static const char *path_of(const Repository *repository, const struct frame *frame)
{
    if (!frame->line || !frame->path[0])
        return NULL;
    const char *path = frame->is_installed ? NULL : below_root(repository, ".", frame->path);
    if (path || g_path_is_absolute(frame->file))
        return path;
    g_autofree char *sources = g_build_filename(repository->root, "src", NULL);
    const char *const folders[] = {".", repository->root, sources};
    /* The repository's own random.py is not the standard library's. */
    gboolean may_be_copy = !frame->is_installed || strstr(frame->path, "-packages/");
    for (size_t i = 0; may_be_copy && !path && i < G_N_ELEMENTS(folders); i++)
        path = below_root(repository, folders[i], frame->file);
    return path;
}

/* The part of the place's stack above its frame. All of it, if the frame is not on the stack. */
static const struct stack *callers_of(const struct place *place)
{
    const struct stack *whole = place->origin ? place->origin->stack : NULL;
    for (const struct stack *at = whole; at; at = at->caller)
        if (at->frame == place->frame)
            return at->caller;
    return whole;
}

struct repository_line repository_line_of(const Repository *repository, const struct place *place)
{
    const struct stack *callers = callers_of(place);
    const struct frame *frame = place->frame;
    const char *path = frame ? path_of(repository, frame) : NULL;
    for (; !path && callers; callers = callers->caller) {
        frame = callers->frame;
        path = path_of(repository, frame);
    }
    return path ? (struct repository_line){path, frame->line, frame} : (struct repository_line){0};
}

struct repository_line repository_line_in(const Repository *repository, const char *file,
                                          guint line)
{
    return (struct repository_line){file ? below_root(repository, ".", file) : NULL, line, NULL};
}

struct repository_line repository_reviewed_line(const Repository *repository,
                                                const struct repository_line *line)
{
    struct repository_line moved = *line;
    if (moved.path && repository->to_reviewed &&
        !line_map_move(repository->to_reviewed, &moved.path, &moved.line))
        moved.path = NULL;
    return moved;
}

char *repository_link(const Repository *repository, struct repository_line *line)
{
    if (!repository->files_url)
        return NULL;
    gboolean is_reviewed =
        repository->to_reviewed && line_map_move(repository->to_reviewed, &line->path, &line->line);
    const char *commit = is_reviewed ? repository->reviewed_commit : repository->tested_commit;
    g_autofree char *path = g_uri_escape_string(line->path, "/", FALSE);
    return g_strdup_printf("%s/%s/%s#L%u", repository->files_url, commit, path, line->line);
}
