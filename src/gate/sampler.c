/*
 * The spliced gate's way to sample.
 *
 * An allocator calls its own diverted functions, and a block must have only one chance. Where one
 * function ends by jumping to another, the later one decides. A sample from an inner call is
 * reported, and memtrace leaves it out by its stack.
 */
#include "gate/spliced.h"

#define NO_END (UINT64_C(1) << 62)

/* The linker's script puts them after the samples, as struct spliced_tables has them. */
__attribute__((section(".bss.slots"))) static struct spliced_slot slots[1 << SPLICED_SLOT_BITS];

static uint32_t own_index(void)
{
    return (uint32_t)arch_thread_pointer() * SPLICED_SLOT_HASH >> (32 - SPLICED_SLOT_BITS);
}

/*
 * Returns the interval if the call is a sample, and else 0. Another thread may share the slot, so
 * the countdown is taken out of it meanwhile.
 */
static uint32_t decide(struct spliced_slot *slot, size_t size)
{
    uint32_t stamp = __atomic_load_n(&gate_state.stamp, __ATOMIC_ACQUIRE);
    struct sampler sampler = slot->sampler;
    bool is_sampled = false;

    sampler.left = __atomic_exchange_n(&slot->sampler.left, 0, __ATOMIC_RELAXED);
    if (slot->stamp != stamp)
        sampler.seed = 0;
    if (gate_state.semaphore && gate_state.settings.interval)
        is_sampled = gate_decide(&sampler, size);
    else
        sampler.left = NO_END;
    slot->sampler = sampler;
    slot->stamp = stamp;
    return is_sampled ? (uint32_t)sampler.interval : 0;
}

/* realloc and memalign may end in malloc, and malloc and calloc in nothing that tracers probe. */
static bool may_jump_on(const struct spliced_site *site)
{
    return site->pointer != SPLICED_NOWHERE ||
           (site->count == SPLICED_NOWHERE && site->size != site->arguments[0]);
}

static struct awaited_call *await(uint64_t *words, const struct spliced_site *site)
{
    uint64_t *return_address = &words[site->return_address];
    struct awaited_call *call = awaited_at(*return_address);
    /* The kernel would forget the true return address if the function jumped on to another. */
    bool is_unsafe = arch_is_usual_return_probe(*return_address) && may_jump_on(site);

    if (!call && !is_unsafe && (call = awaited_claim(return_address, own_index()))) {
        call->resized = NULL;
        call->epoch = 0;
        *return_address = awaited_return_of(call);
    }
    if (!call)
        gate_report(GATE_LOST, NULL, 0, gate_state.settings.interval);
    return call;
}

static bool stand_in(uint64_t *words, const struct spliced_site *site, size_t size,
                     uint32_t interval)
{
    void *block = site_call_stand_in(words, site, size);
    struct awaited_call *call = block ? await(words, site) : NULL;

    if (call) {
        call->action = WIRE_ALLOCATE;
        call->size = size;
        call->interval = interval;
    }
    if (block)
        words[ARCH_WORD_RESULT] = (uint64_t)block;
    return block != NULL;
}

static void begin_resize(struct spliced_slot *slot, struct awaited_call *call, void *block,
                         size_t size)
{
    if (gate_report_release(&slot->sampler, block, call ? GATE_REALLOC_BEGUN : GATE_FREED) &&
        call) {
        call->resized = block;
        call->frees_resized = !size;
    }
}

bool sampler_enter(uint64_t *words, const struct spliced_site *site)
{
    struct spliced_slot *slot = &slots[own_index()];
    uint64_t *return_address = &words[site->return_address];
    void *pointer = (void *)site_value(words, site->pointer, 0);
    bool is_string = site->action == WIRE_ALLOCATE_STRING;
    size_t size;

    if (site->action == WIRE_RELEASE) {
        gate_report_release(&slot->sampler, pointer, GATE_FREED);
        return false;
    }
    /* Given a buffer, a function that makes a string fills that and allocates nothing. */
    if (__builtin_mul_overflow(site_value(words, site->size, 0), site_value(words, site->count, 1),
                               &size) ||
        awaited_is_stand_in(*return_address) || (is_string && (pointer || !gate_state.semaphore)))
        return false;

    struct awaited_call *call = awaited_at(*return_address);
    if ((site->action == WIRE_REALLOCATE || site->action == WIRE_RESIZE_IN_PLACE) && pointer &&
        samples_may_hold(&gate_samples, (uintptr_t)pointer)) {
        call = await(words, site);
        begin_resize(slot, call, pointer, size);
    }

    uint32_t interval = is_string ? 0 : decide(slot, size);
    if (site->stand_in && interval && !arch_has_shadow_stack()) {
        bool is_done = stand_in(words, site, size, interval);

        /* The stand-in's stub may have found the new countdown short, and left it so. */
        slot->sampler.left = 0;
        return is_done;
    }
    if (interval || is_string)
        call = await(words, site);
    if (call) {
        call->action = site->action;
        call->pointer = pointer;
        call->size = size;
        call->interval = interval;
        /* So that a function to which this one jumps comes here too. */
        slot->sampler.left = 0;
    }
    return false;
}

void sampler_leave(uint64_t *words, struct awaited_call *awaited)
{
    struct spliced_slot *slot = &slots[own_index()];
    struct awaited_call call = *awaited;
    void *result = (void *)words[ARCH_WORD_RESULT];

    words[ARCH_WORD_RETURN] = call.return_address;
    awaited_release(awaited);
    if (call.action == WIRE_ALLOCATE_OUT) {
        result = (uint32_t)(uintptr_t)result ? NULL : *(void **)call.pointer;
    } else if (call.action == WIRE_RESIZE_IN_PLACE) {
        result = (uintptr_t)result >= call.size ? call.pointer : NULL;
    } else if (call.action == WIRE_ALLOCATE_STRING && result) {
        call.size = size_of_string(result);
        call.interval = decide(slot, call.size);
    }
    if (call.resized)
        gate_report_realloc_end(call.resized, !result && !call.frees_resized);
    /* With no countdown, a later free could not tell whether the thread has allocated since. */
    if (call.interval && !slot->sampler.left)
        sampler_draw(&slot->sampler);
    if (call.interval)
        gate_report_sample(&slot->sampler, result, call.size, call.interval);
}
