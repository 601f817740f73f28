/*
 * A small tensor runtime. Its weights live in one arena and close with their model, but the
 * tokenizer keeps a pointer to one of them.
 */
#include <memtrace.h>
#include <stdio.h>
#include <stdlib.h>

#define APART __attribute__((noinline))

enum {
    LAYERS = 4,
    WEIGHTS = 1 << 16,
};

struct model {
    double *arena;
    double *weights[LAYERS];
};

static const double *tied_embedding;
static float *volatile compact_weights;

APART static void load_model(struct model *model)
{
    char origin[32];

    memtrace_scope_enter("model");
    model->arena = calloc((size_t)LAYERS * WEIGHTS, sizeof(double));
    for (size_t i = 0; i < LAYERS; i++) {
        model->weights[i] = model->arena + i * WEIGHTS;
        snprintf(origin, sizeof(origin), "layers[%zu].weight", i);
        memtrace_alloc("tensors", model->weights[i], WEIGHTS * sizeof(double), MEMTRACE_POOLED);
        memtrace_tag(model->weights[i], origin, "Array{Float64,2}");
    }
    memtrace_scope_leave();
}

APART static void to_float32(const double *weight)
{
    float *copy = compact_weights = malloc(WEIGHTS * sizeof(float));

    memtrace_tag(copy, "compact.weight", "Array{Float32,2}");
    memtrace_adapt(weight, copy, WEIGHTS * sizeof(float), "to_float32");
    for (size_t i = 0; i < WEIGHTS; i++)
        copy[i] = (float)weight[i];
}

/* The arena is kept for the next model, so nothing crashes and no other tool notices. */
APART static void close_model(const struct model *model)
{
    for (size_t i = 0; i < LAYERS; i++)
        memtrace_free("tensors", model->weights[i]);
}

APART static double embed(size_t token)
{
    memtrace_use(&tied_embedding[token]);
    return tied_embedding[token];
}

int main(void)
{
    struct model model;

    load_model(&model);
    tied_embedding = model.weights[3];
    to_float32(model.weights[0]);
    close_model(&model);
    printf("%g\n", embed(42));

    free(model.arena);
    memtrace_scope_close("model");
    return 0;
}
