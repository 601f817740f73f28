/* A game loop. Particles come from an arena that each frame resets, and one string escapes. */
#include <memtrace.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))

enum {
    FRAMES = 120,
    EXPLOSION_FRAME = 90,
    PARTICLE_BYTES = 48,
};

static char arena[1 << 20];
static size_t used;
static char *volatile banner;

APART static void *frame_alloc(size_t size)
{
    void *block = arena + used;

    used += size;
    memtrace_alloc("frame arena", block, size, MEMTRACE_POOLED);
    return block;
}

APART static void spawn_particles(int count)
{
    for (int i = 0; i < count; i++)
        memset(frame_alloc(PARTICLE_BYTES), 0, PARTICLE_BYTES);
}

APART static void draw_score(int frame)
{
    char *volatile text = strdup("score");

    if (frame == EXPLOSION_FRAME)
        banner = text;
    else
        free(text);
}

int main(void)
{
    for (int frame = 1; frame <= FRAMES; frame++) {
        memtrace_scope_enter("frame");
        spawn_particles(frame == EXPLOSION_FRAME ? 2000 : 20);
        draw_score(frame);
        memtrace_scope_leave();

        used = 0;
        memtrace_free_all("frame arena");
        memtrace_scope_close("frame");
        memtrace_frame();
    }
    return 0;
}
