#include "names/names.h"

bool name_sources_search(struct name_sources *sources, struct progress *progress,
                         string_list *warnings, struct error *error)
{
    sources->opened.folders = debug_folders_search(&sources->paths, progress, error);
    if (!sources->opened.folders)
        return false;
    VECTOR_FOR_EACH(warning, debug_folders_warnings(sources->opened.folders))
        string_list_add_once(warnings, *warning);
    return true;
}

bool name_sources_connect(struct name_sources *sources, struct error *error)
{
    if (!sources->uses_server)
        return true;
    sources->opened.server = debuginfod_create(error);
    return sources->opened.server != NULL;
}

int name_sources_take_failure(const struct name_sources *sources)
{
    return sources->opened.server ? debuginfod_take_failure(sources->opened.server) : 0;
}

void name_sources_free(struct name_sources *sources)
{
    debug_folders_destroy((struct debug_folders *)sources->opened.folders);
    debuginfod_destroy(sources->opened.server);
    string_list_free(&sources->paths);
}
