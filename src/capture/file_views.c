#include "capture/file_views.h"

#include "base/clock.h"
#include "proc/procfs.h"

enum {
    MAX_FILE_VIEWS = 4096
};

struct known_view *file_views_find(const file_views *views, const struct file_view *view)
{
    VECTOR_FOR_EACH(known, views) {
        if (known->view == view)
            return known;
    }
    return NULL;
}

const struct file_view *file_views_obtain(file_views *views, uint32_t pid)
{
    struct file_view *view = proc_read_file_view(pid);

    VECTOR_FOR_EACH(known, views) {
        if (view && file_view_equals(known->view, view)) {
            file_view_drop(view);
            known->used_ns = clock_now_ns();
            return file_view_share(known->view);
        }
    }
    if (view && views->count < MAX_FILE_VIEWS)
        vector_push(views, (struct known_view){file_view_share(view), clock_now_ns(),
                                               file_view_is_foreign(view)});
    return view;
}

void file_views_free(file_views *views)
{
    VECTOR_FOR_EACH(known, views)
        file_view_drop(known->view);
    vector_free(views);
}
