/* Wraps at::sequence_number::get_and_increment(), which every new autograd node calls. */
#include "recorder/context/pytorch.h"
#include "recorder/hooks/binding.h"
#include "recorder/hot.h"

#define DRAW_NUMBER "_ZN2at15sequence_number17get_and_incrementEv"

HOT EXPORTED uint64_t wrap_draw_sequence_number(void)
{
    HOT_DATA static struct binding binding = {DRAW_NUMBER};
    uint64_t (*draw)(void) = binding_resolve(&binding, CALLER);
    if (!draw)
        return 0;
    uint64_t number = draw();
    pytorch_node_made(number);
    return number;
}
EXPORT_VERSION(wrap_draw_sequence_number, DRAW_NUMBER, "CUTRAIL");
