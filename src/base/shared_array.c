#include "base/shared_array.h"

#include <sys/param.h>

static size_t items_in_page(const struct shared_array *array, const struct item_type *type,
                            size_t page_index)
{
    size_t length = shared_array_page_length(type);

    return MIN(length, array->count - page_index * length);
}

static void make_list_private(struct shared_array *array)
{
    if (!owners_leave(&array->owners))
        return;
    VECTOR_FOR_EACH(page, &array->pages)
        owners_add(&page->owners);
    array->pages.items =
        memory_copy(array->pages.items, array->pages.count * sizeof(struct shared_page));
    array->pages.capacity = array->pages.count;
}

void shared_array_make_private(struct shared_array *array, const struct item_type *type,
                               size_t page_index)
{
    make_list_private(array);

    struct shared_page *page = &array->pages.items[page_index];

    if (!owners_leave(&page->owners))
        return;
    for (size_t i = 0; type->share && i < items_in_page(array, type, page_index); i++)
        type->share(page->items + i * type->size);
    page->items = memory_copy(page->items, shared_array_page_length(type) * type->size);
}

void *shared_array_add(struct shared_array *array, const struct item_type *type)
{
    size_t length = shared_array_page_length(type);

    if (array->count % length == 0) {
        make_list_private(array);
        vector_push(&array->pages,
                    (struct shared_page){.items = memory_resize(NULL, length, type->size)});
    }

    void *item = shared_array_change(array, type, array->count);

    array->count++;
    return memset(item, 0, type->size);
}

struct shared_array shared_array_copy(struct shared_array *array)
{
    if (array->count) {
        array->was_shared = true;
        owners_add(&array->owners);
    }
    return *array;
}

void shared_array_free(struct shared_array *array, const struct item_type *type,
                       item_releaser *release, const void *context)
{
    if (!owners_leave(&array->owners)) {
        for (size_t index = 0; index < array->pages.count; index++) {
            struct shared_page *page = &array->pages.items[index];

            if (owners_leave(&page->owners))
                continue;
            for (size_t i = 0; release && i < items_in_page(array, type, index); i++)
                release(page->items + i * type->size, context);
            free(page->items);
        }
        vector_free(&array->pages);
    }
    *array = (struct shared_array){0};
}
