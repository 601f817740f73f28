#include "control/stillness.h"

#include <unistd.h>

#include "control/proc_guard.h"
#include "proc/procfs.h"

bool stillness_begin(struct stillness *stillness, uint32_t pid)
{
    number_list tids = proc_list_numbers(pid, "task");
    struct proc_status status;
    bool is_running = false;
    bool is_tracer = false;

    VECTOR_FOR_EACH(tid, &tids) {
        if (!is_running && proc_read_status(*tid, &status) && status.state == 'R') {
            is_running = true;
            is_tracer = status.tracer_pid == (uint32_t)gettid();
        }
    }
    vector_free(&tids);
    if (!is_running)
        return true;
    stillness->guard = proc_guard_open();
    stillness->pause = pause_begin(&(struct pause_request){
        .pid = pid, .holds = &holds_none, .guard = stillness->guard, .is_tracer = is_tracer});
    return pause_check(stillness->pause) == PAUSE_IN_EFFECT;
}

void stillness_end(struct stillness *stillness)
{
    if (stillness->pause)
        pause_end(stillness->pause, false);
    pause_guard_close(stillness->guard);
}
