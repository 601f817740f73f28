#include "ledger/annotations/client_pools.h"

#include <sys/param.h>

struct mempool {
    uint64_t key;    /* the address that names it, which may be any but 0 */
    word_set blocks; /* their addresses */
};

/* One request, with its arguments as valgrind.h numbers them. */
struct request {
    struct client_pools *client;
    struct annotated_thread *thread;
    const char *name;
    const struct event *event;
    const uint64_t *arguments;
};

static void add_block(const struct request *request, uint64_t address, uint64_t size)
{
    request->thread->pool = request->name;
    request->thread->storage = STORAGE_POOLED;
    request->thread->stack = request->event->stack;
    pools_add(request->client->pools, request->thread, address, size);
}

static void change_block(const struct request *request, enum annotation_call call, uint64_t address)
{
    struct annotation annotation = {call, .arguments = {0, address}};
    struct event event = *request->event;

    event.annotation = &annotation;
    pools_change(request->client->pools, request->name, &event);
}

static const struct any_block *find_block(const struct request *request, uint64_t address)
{
    return pools_find(request->client->pools, request->name, address);
}

/* As with realloc, the block then belongs to this call. Returns whether it was there. */
static bool replace_block(const struct request *request, uint64_t from, uint64_t to, uint64_t size)
{
    if (!find_block(request, from))
        return false;
    change_block(request, ANNOTATE_FREE, from);
    add_block(request, to, size);
    return true;
}

static struct mempool *find_mempool(const struct request *request)
{
    return request->arguments[0] ? word_map_find(&request->client->mempools, request->arguments[0])
                                 : NULL;
}

static void enlist(const struct request *request, uint64_t address)
{
    if (request->arguments[0] && find_block(request, address))
        word_map_obtain(&word_map_obtain(&request->client->mempools, request->arguments[0])->blocks,
                        address);
}

static void strike_off(const struct request *request, uint64_t address)
{
    struct mempool *mempool = find_mempool(request);
    uint64_t *entry = mempool && address ? word_map_find(&mempool->blocks, address) : NULL;

    if (entry)
        word_map_remove(&mempool->blocks, entry);
    if (mempool && !word_map_count(&mempool->blocks)) {
        word_map_free(&mempool->blocks);
        word_map_remove(&request->client->mempools, mempool);
    }
}

/* Ends the mempool's blocks that lie outside `kept`, and cuts those that lie partly outside. */
static void trim(const struct request *request, struct span kept)
{
    const struct mempool *mempool = find_mempool(request);
    word_set blocks = mempool ? word_map_copy(&mempool->blocks) : (word_set){0};

    WORD_MAP_FOR_EACH(address, &blocks) {
        const struct any_block *block = find_block(request, *address);
        struct span whole = {*address, *address + (block ? block->size : 0)};
        struct span left = {MAX(whole.start, kept.start), MIN(whole.end, kept.end)};

        if (block && span_holds(kept, whole.start) && whole.end <= kept.end)
            continue;
        strike_off(request, *address);
        if (block && left.start < left.end) {
            replace_block(request, *address, left.start, left.end - left.start);
            enlist(request, left.start);
        } else if (block) {
            change_block(request, ANNOTATE_FREE, *address);
        }
    }
    word_map_free(&blocks);
}

static void rename_mempool(const struct request *request, uint64_t to)
{
    struct mempool *mempool = find_mempool(request);

    if (!mempool || !to || word_map_find(&request->client->mempools, to))
        return;

    word_set blocks = mempool->blocks;
    word_map_remove(&request->client->mempools, mempool);
    word_map_obtain(&request->client->mempools, to)->blocks = blocks;
}

static void refuse(const struct request *request, enum misuse misuse)
{
    request->client->pools->misuses->counts[misuse]++;
    client_pools_give_up(request->client, request->name);
}

void client_pools_apply(struct client_pools *client, struct annotated_thread *thread,
                        const char *name, const struct event *event)
{
    const uint64_t *arguments = event->annotation->arguments;
    const struct request request = {client, thread, name, event, arguments};

    if (client->pools->journal->figures.unseen_pools || !name)
        return;
    switch (event->address) {
    case CLIENT_MALLOCLIKE_BLOCK:
        add_block(&request, arguments[0], arguments[1]);
        break;
    case CLIENT_FREELIKE_BLOCK:
        change_block(&request, ANNOTATE_FREE, arguments[0]);
        break;
    case CLIENT_RESIZEINPLACE_BLOCK:
        replace_block(&request, arguments[0], arguments[0], arguments[2]);
        break;
    case CLIENT_CREATE_MEMPOOL:
        if (arguments[3])
            refuse(&request, MISUSE_NESTED_MEMPOOL);
        break;
    case CLIENT_DESTROY_MEMPOOL:
        trim(&request, (struct span){0});
        break;
    case CLIENT_MEMPOOL_ALLOC:
        add_block(&request, arguments[1], arguments[2]);
        enlist(&request, arguments[1]);
        break;
    case CLIENT_MEMPOOL_FREE:
        change_block(&request, ANNOTATE_FREE, arguments[1]);
        strike_off(&request, arguments[1]);
        break;
    case CLIENT_MEMPOOL_TRIM:
        trim(&request, (struct span){arguments[1], arguments[1] + arguments[2]});
        break;
    case CLIENT_MOVE_MEMPOOL:
        rename_mempool(&request, arguments[1]);
        break;
    case CLIENT_MEMPOOL_CHANGE:
        strike_off(&request, arguments[1]);
        if (replace_block(&request, arguments[1], arguments[2], arguments[3]))
            enlist(&request, arguments[2]);
        break;
    default:
        refuse(&request, MISUSE_ASKED_MEMPOOL);
    }
}

void client_pools_give_up(struct client_pools *client, const char *name)
{
    client->pools->journal->figures.unseen_pools = 1;
    client_pools_free(client);
    if (name)
        pools_cancel_all(client->pools, name);
}

void client_pools_inherit(struct client_pools *child, const struct client_pools *parent)
{
    child->mempools = word_map_copy(&parent->mempools);
    WORD_MAP_FOR_EACH(mempool, &child->mempools)
        mempool->blocks = word_map_copy(&mempool->blocks);
}

void client_pools_free(struct client_pools *client)
{
    WORD_MAP_FOR_EACH(mempool, &client->mempools)
        word_map_free(&mempool->blocks);
    word_map_free(&client->mempools);
}
