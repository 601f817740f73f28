#include "model/graph.h"

const char *const root_kind_names[ROOT_KIND_COUNT] = {
    "global", "stack", "thread_local", "register", "epoll", "mapping", "older", "kernel",
};

struct heap_graph *heap_graph_share(struct heap_graph *graph)
{
    graph->other_owners++;
    return graph;
}

void heap_graph_destroy(struct heap_graph *graph)
{
    if (!graph || graph->other_owners-- > 0)
        return;
    vector_free(&graph->blocks);
    vector_free(&graph->pool_blocks);
    vector_free(&graph->edges);
    vector_free(&graph->roots);
    free(graph->first_edges);
    free(graph->marks);
    free(graph->types);
    free(graph);
}
