#include "common.h"

/* Values are unsigned so that they wrap. A rule gives false where the example gives nil. */
typedef struct { const uint8_t *text; int64_t length, at; uint64_t x; } Parser;

static bool sum(Parser *parser, uint64_t *out);

static bool is_digit(uint8_t byte) {
    return byte >= '0' && byte <= '9';
}

static uint8_t peek(Parser *parser) {
    for (; parser->at < parser->length; parser->at++) {
        uint8_t byte = parser->text[parser->at];
        if (byte != ' ') return byte;
    }
    return 0;
}

static bool accept(Parser *parser, uint8_t wanted) {
    if (peek(parser) != wanted) return false;
    parser->at++;
    return true;
}

static uint64_t number(Parser *parser) {
    uint64_t value = 0;
    while (parser->at < parser->length && is_digit(parser->text[parser->at]))
        value = value * 10 + (parser->text[parser->at++] - '0');
    return value;
}

static bool factor(Parser *parser, uint64_t *out) {
    if (is_digit(peek(parser))) {
        *out = number(parser);
        return true;
    }
    if (accept(parser, 'x')) {
        *out = parser->x;
        return true;
    }
    return accept(parser, '(') && sum(parser, out) && accept(parser, ')');
}

static bool product(Parser *parser, uint64_t *out) {
    uint64_t value, right;
    if (!factor(parser, &value)) return false;
    while (accept(parser, '*')) {
        if (!factor(parser, &right)) return false;
        value *= right;
    }
    *out = value;
    return true;
}

static bool sum(Parser *parser, uint64_t *out) {
    uint64_t value, right;
    if (!product(parser, &value)) return false;
    for (;;) {
        uint8_t operator = peek(parser);
        if (operator != '+' && operator != '-') break;
        parser->at++;
        if (!product(parser, &right)) return false;
        value = operator == '+' ? value + right : value - right;
    }
    *out = value;
    return true;
}

static bool evaluate(const uint8_t *text, int64_t length, uint64_t x, uint64_t *out) {
    Parser parser = {text, length, 0, x};
    return sum(&parser, out) && parser.at == length;
}

int64_t run(int64_t n) {
    const char *terms[] = {"1250 + ", "x * 37 - ", "(x + 4) * ", "(9 * (x - 86) + x) - "};
    uint8_t *text = calloc(21 * n + 1, 1);
    int64_t length = 0;
    uint64_t state = 1, total = 0, value;
    for (int64_t i = 0; i < n; i++)
        for (const char *byte = terms[next_random(&state) % 4]; *byte; byte++) text[length++] = *byte;
    text[length] = '1';
    for (int x = 0; x < 20; x++) {
        if (!evaluate(text, length + 1, x, &value)) abort();
        total += value;
    }
    free(text);
    return total;
}
