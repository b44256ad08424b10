#include "cli/suggestion.h"

#include <string.h>

enum {
    MAX_LENGTH = 40
};

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Each added, dropped or changed letter counts one, as does a swap of neighbours. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t cost[MAX_LENGTH + 1][MAX_LENGTH + 1];
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            cost[i][j] = !i || !j ? i + j
                                  : least(least(cost[i - 1][j], cost[i][j - 1]) + 1,
                                          cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = least(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[a_length][b_length];
}

void suggestion_consider(struct suggestion *suggestion, const char *word)
{
    size_t length = strlen(word);
    if (suggestion->length > MAX_LENGTH || length > MAX_LENGTH)
        return;
    size_t distance = edit_distance(suggestion->typed, suggestion->length, word, length);
    if (distance <= (length + 1) / 3 && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = word;
        suggestion->distance = distance;
    }
}
