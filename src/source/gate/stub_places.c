#include "source/gate/stub_places.h"

#include "arch/pages.h"
#include "source/gate/spliced_file.h"
#include "wire/spliced_layout.h"

enum {
    STEPS_TO_ORIGIN = 16
};

uint64_t stub_places_behind(const struct stub_places *places, struct hook hook)
{
    uint8_t bytes[DIVERSION_HOOK_BYTES];

    stub_pages_get(places->pages, hook.landing, bytes, sizeof(bytes));
    return diversion_read_hook(hook, bytes);
}

/* The hook that an earlier plan has left in this page for the same instruction, or 0. */
static uint64_t find_hook(const struct stub_page *page, uint64_t origin)
{
    for (uint64_t at = 0; at < arch_page_bytes(); at += DIVERSION_HOOK_BYTES) {
        if (diversion_read_hook((struct hook){origin, page->address + at}, page->planned + at))
            return page->address + at;
    }
    return 0;
}

address_list stub_places_offer(const struct stub_places *places, uint64_t bias, uint64_t address)
{
    address_list landings = {0};

    if (!diversion_reach)
        return landings;
    VECTOR_FOR_EACH(page, &places->pages->pages) {
        uint64_t hook = find_hook(*page, bias + address);

        if (hook)
            vector_push(&landings, hook - bias);
    }

    address_list near = stub_pages_list_near(places->pages, bias + address, diversion_reach);
    bool has_hook = landings.count > 0;
    for (size_t i = 0; i < near.count && !has_hook; i++) {
        uint64_t room = stub_pages_find_room_in(places->pages, near.items[i], DIVERSION_HOOK_BYTES);

        if (room)
            vector_push(&landings, room - bias);
    }
    vector_free(&near);
    return landings;
}

static byte_list write_stub(const struct stub_places *places, const struct chosen_diversion *chosen,
                            struct hook hook, uint64_t address)
{
    struct stub_setting setting = {chosen->bias, places->gate + spliced_file_entry(),
                                   places->gate + SPLICED_STATE_OFFSET,
                                   hook.landing == chosen_hook(chosen, 0).landing};

    return diversion_write_stub(&chosen->diversion, &chosen->function->call, &setting, address);
}

bool stub_places_has(const struct stub_places *places, const struct chosen_diversion *chosen,
                     struct hook hook)
{
    uint64_t address = stub_places_behind(places, hook);
    byte_list stub = address ? write_stub(places, chosen, hook, address) : (byte_list){0};
    AUTO_FREE uint8_t *present = memory_zeroed(stub.count + 1, 1);

    stub_pages_get(places->pages, address, present, stub.count);

    bool is_same = stub.count && memcmp(present, stub.items, stub.count) == 0;
    vector_free(&stub);
    return is_same;
}

void stub_places_reserve(const struct stub_places *places, const struct chosen_diversion *chosen)
{
    for (size_t i = 0; i < chosen->diversion.landing_count; i++) {
        struct hook hook = chosen_hook(chosen, i);
        uint8_t bytes[DIVERSION_HOOK_BYTES];

        if (!stub_places_behind(places, hook) &&
            diversion_write_hook(hook, hook.landing + DIVERSION_HOOK_BYTES, bytes))
            stub_pages_put(places->pages, hook.landing, bytes, sizeof(bytes));
    }
}

static bool try_stub_at(const struct stub_places *places, const struct chosen_diversion *chosen,
                        struct hook hook, uint64_t address)
{
    byte_list stub = write_stub(places, chosen, hook, address);
    uint8_t bytes[DIVERSION_HOOK_BYTES];
    bool fits = stub.count &&
                stub_pages_cost(places->pages, address, stub.count) < STUB_PAGE_IMPOSSIBLE &&
                stub_pages_are_blank(places->pages, address, stub.count) &&
                diversion_write_hook(hook, address, bytes);

    if (fits) {
        stub_pages_put(places->pages, address, stub.items, stub.count);
        stub_pages_put(places->pages, hook.landing, bytes, sizeof(bytes));
    }
    vector_free(&stub);
    return fits;
}

/* Where landings are chosen freely, the stub goes to the cheapest page that it fits. */
static bool add_near(const struct stub_places *places, const struct chosen_diversion *chosen,
                     struct hook hook, size_t size)
{
    address_list near = stub_pages_list_near(places->pages, hook.origin, diversion_reach);
    bool has_place = false;

    while (!has_place && near.count) {
        uint64_t *cheapest = near.items;

        VECTOR_FOR_EACH(page, &near) {
            if (stub_pages_cost(places->pages, *page, 1) <
                stub_pages_cost(places->pages, *cheapest, 1))
                cheapest = page;
        }

        uint64_t room = stub_pages_find_room_in(places->pages, *cheapest, size);
        has_place = room && try_stub_at(places, chosen, hook, room);
        vector_remove(&near, cheapest);
    }
    vector_free(&near);
    return has_place;
}

/* From a landing that is very far off, a stub may not reach all that the function does. */
bool stub_places_add_anywhere(const struct stub_places *places,
                              const struct chosen_diversion *chosen, struct hook hook)
{
    byte_list model = write_stub(places, chosen, hook, chosen_instruction(chosen));
    int64_t step = (int64_t)(hook.origin - hook.landing) / STEPS_TO_ORIGIN;
    bool has_place = diversion_reach && model.count && add_near(places, chosen, hook, model.count);

    for (int64_t i = 0; model.count && !has_place && i < STEPS_TO_ORIGIN; i++) {
        uint64_t room =
            stub_pages_find_room(places->pages, hook.landing + (uint64_t)(i * step), model.count);

        has_place = room && try_stub_at(places, chosen, hook, room);
    }
    vector_free(&model);
    return has_place;
}

bool stub_places_add_in_line(const struct stub_places *places,
                             const struct chosen_diversion *chosen, struct hook hook)
{
    return try_stub_at(places, chosen, hook, hook.landing + DIVERSION_HOOK_BYTES);
}
