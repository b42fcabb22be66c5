#include "common.h"

/* Nodes come from an arena, like the example's: a malloc and a free for each would be several times slower. */
typedef struct Node { struct Node *left, *right; } Node;
typedef struct { Node *next; } Arena;

static Node *build(Arena *arena, int64_t depth) {
    Node *node = arena->next++;
    *node = (Node){NULL, NULL};
    if (depth > 0) {
        node->left = build(arena, depth - 1);
        node->right = build(arena, depth - 1);
    }
    return node;
}

static int64_t count(const Node *node) {
    int64_t nodes = 1;
    if (node->left) nodes += count(node->left);
    if (node->right) nodes += count(node->right);
    return nodes;
}

/* Its copy of the arena is dropped on return, which frees the tree. */
static int64_t build_and_count(Arena arena, int64_t depth) {
    return count(build(&arena, depth));
}

int64_t run(int64_t n) {
    Node *memory = malloc(sizeof(Node) << (n + 2));
    Arena arena = {memory};
    Node *lasting = build(&arena, n);
    int64_t nodes = 0;
    for (int64_t depth = 4; depth <= n; depth += 2)
        for (int64_t tree = 0; tree < INT64_C(1) << (n - depth + 4); tree++) nodes += build_and_count(arena, depth);
    nodes += count(lasting);
    free(memory);
    return nodes;
}
