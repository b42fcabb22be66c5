#include "common.h"

typedef struct { bool *columns, *rising, *falling; int64_t n; } Board;

static void mark(const Board *board, int64_t row, int64_t column, bool taken) {
    board->columns[column] = taken;
    board->rising[row + column] = taken;
    board->falling[row - column + board->n] = taken;
}

static int64_t place(const Board *board, int64_t row) {
    int64_t n = board->n, ways = 0;
    if (row == n) return 1;
    for (int64_t column = 0; column < n; column++) {
        if (board->columns[column] || board->rising[row + column] || board->falling[row - column + n]) continue;
        mark(board, row, column, true);
        ways += place(board, row + 1);
        mark(board, row, column, false);
    }
    return ways;
}

int64_t run(int64_t n) {
    Board board = {calloc(n, sizeof(bool)), calloc(2 * n, sizeof(bool)), calloc(2 * n, sizeof(bool)), n};
    int64_t ways = place(&board, 0);
    free(board.columns);
    free(board.rising);
    free(board.falling);
    return ways;
}
