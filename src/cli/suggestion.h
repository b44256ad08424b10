/* Finds the word that was probably meant. */
#pragma once

#include <stddef.h>

/* Zero it and set the first two. */
struct suggestion {
    const char *typed;
    size_t length;
    const char *best; /* NULL while no word has been close */
    size_t distance;
};

void suggestion_consider(struct suggestion *suggestion, const char *word);
