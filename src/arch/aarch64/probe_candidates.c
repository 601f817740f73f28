#include "arch/probe_candidates.h"

#include "arch/aarch64/entry_state.h"
#include "arch/aarch64/saved_registers.h"
#include "arch/probe_fields.h"

enum {
    MAX_SEARCHED_BYTES = 4 << 10
};

#define CODE_POINT_AT_RECORD 0x910003fdU /* add x29, sp, with any constant */

#define CODE_STORE_RECORD 0xa8007bfdU /* stp x29, x30, with sp as its base */

static bool can_see_call(const struct entry_state *state, const struct probe_site *site)
{
    uint32_t needed = site->argument_mask | (site->needs_all_preserved ? PRESERVED_MASK : 0) |
                      bit_of_register(FP);

    return !(state->changed & needed & ~(state->has_record ? bit_of_register(FP) : 0)) &&
           state->frame_bytes / 8 <= PROBE_MAX_PUSHED_WORDS;
}

static bool makes_record(struct code_reader *reader, struct span function)
{
    struct instruction instruction = {.next = function.start};
    int64_t record_at = -1; /* from the stack pointer */

    while (instruction.next < function.end &&
           instruction.next - function.start < MAX_SEARCHED_BYTES &&
           decoder_read_flow(reader, instruction.next, &instruction)) {
        if ((instruction.bits & 0xfe407fff) == CODE_STORE_RECORD) {
            struct instruction store = decoder_decode(instruction.bits, instruction.address);

            record_at = store.offset - store.base_step;
        }
        /* Code without frame pointers may point x29 at a variable. */
        if ((instruction.bits & 0xffc003ff) == CODE_POINT_AT_RECORD &&
            (instruction.bits >> 10 & 0xfff) == record_at)
            return true;
    }
    return false;
}

struct probe_candidates probe_candidates_read(struct code_reader *reader,
                                              const struct probe_site *site)
{
    struct instruction instruction = {.next = site->function.start};
    struct probe_candidates found = {.items[0].point.address = instruction.next, .count = 1};
    struct entry_state state = {0};
    const unsigned sometime = makes_record(reader, site->function) ? SAVED_SOMETIME : 0;
    int past_null = 0;

    for (int i = 0; i < PROBE_MAX_CANDIDATES && instruction.next < site->function.end &&
                    decoder_read(reader, instruction.next, &instruction);
         i++) {
        struct probe_point point = {instruction.address, .spoilt_arguments = state.changed & 0xff,
                                    .pushed_words = (unsigned)state.frame_bytes / 8,
                                    .saved_registers =
                                        sometime | (state.has_record ? SAVED_IN_RECORD : 0)};
        bool branches_if_null;

        if (!i || instruction_can_take_probe(&instruction))
            found.items[i ? found.count++ : 0] = (struct probe_candidate){
                point, (i ? MERIT_UNSHARED : 0) + past_null +
                           (instruction_is_emulated(&instruction) ? MERIT_EMULATED : 0)};
        if (site->skips_null && instruction_tests_null(&instruction, 0, &branches_if_null) &&
            branches_if_null && !(state.changed & 1))
            past_null = MERIT_PAST_NULL;
        else if (!entry_state_apply(&state, &instruction) || !can_see_call(&state, site))
            break;
    }
    return found;
}

bool probe_site_is_emulated(struct machine_code code, uint64_t address)
{
    struct code_reader reader = {.code = code};
    struct instruction instruction;

    return decoder_read_flow(&reader, address, &instruction) &&
           instruction_is_emulated(&instruction);
}
