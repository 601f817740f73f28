#include "stack/mapped_files.h"

#include "proc/procfs.h"

struct mapped_files *mapped_files_open(uint32_t pid, const struct probe_policy *policy)
{
    struct mapped_files *files = memory_zeroed(1, sizeof(*files));
    uint32_t tid = proc_find_thread(pid, 0);

    files->store.policy = policy;
    files->code =
        (struct code_map){.objects = &files->store, .files = proc_read_file_view(tid), .tid = tid};
    code_map_read_present(&files->code);
    return files;
}

void mapped_files_close(struct mapped_files *files)
{
    code_map_free(&files->code);
    object_store_free(&files->store);
    file_view_drop(files->code.files);
    free(files);
}
