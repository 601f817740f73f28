/* The kernel emulates a plain return, so that takes the probe itself, with the result in x0. */
#include "arch/exit_points.h"

#include "arch/aarch64/decoder.h"
#include "arch/probe_fields.h"

static bool is_only_way(const struct flow_graph *graph, uint64_t from, uint64_t to)
{
    VECTOR_FOR_EACH(step, &graph->steps) {
        if (step->to == to && step->from != from)
            return false;
    }
    return true;
}

/*
 * A return that checks a signature can take no probe. The instruction before it gives up the frame,
 * and a point there `has_frame`: x30 may not have the return address yet.
 */
void exit_points_cover(struct machine_code code, const struct flow_graph *graph, uint64_t address,
                       size_t most __attribute__((unused)), exit_point_list *points)
{
    struct code_reader reader = {.code = code};
    struct exit_point point = {.address = address};
    struct instruction last;
    int64_t growth;

    if (!decoder_read(&reader, address, &last) || instruction_can_take_probe(&last) ||
        !is_only_way(graph, address - INSTRUCTION_BYTES, address) ||
        !decoder_read(&reader, address - INSTRUCTION_BYTES, &last)) {
        vector_push(points, point);
        return;
    }
    if (last.kind < KIND_SYSTEM_CALL && instruction_can_take_probe(&last) && !(last.writes & 1) &&
        instruction_stack_growth(&last, &growth) && growth <= 0 &&
        -growth / 8 <= PROBE_MAX_PUSHED_WORDS)
        point = (struct exit_point){last.address, .pushed_words = (unsigned)(-growth / 8),
                                    .has_frame = true};
    vector_push(points, point);
}

void exit_points_add_copy(uint64_t address, exit_point_list *points)
{
    vector_push(points, (struct exit_point){.address = address});
}

/* A branch counts whether it is taken or not. That can only excuse a second free. */
void exit_points_find_reentries(struct machine_code code, const struct flow_graph *graph,
                                uint64_t entry, exit_point_list *points)
{
    struct code_reader reader = {.code = code};
    struct instruction jump;

    VECTOR_FOR_EACH(step, &graph->steps) {
        if (step->to == entry && step->from && decoder_read_flow(&reader, step->from, &jump) &&
            jump.kind >= KIND_JUMP && jump.target == entry)
            vector_push(points, (struct exit_point){jump.address, .reenters = true});
    }
}
