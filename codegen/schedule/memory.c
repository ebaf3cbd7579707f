#include "codegen/schedule/memory.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>

#include "base/checked.h"

/* More than any device has. The arena stops growing there, so that offsets never overflow. */
#define MAX_ARENA_BYTES ((int64_t)1 << 62)

static void remove_hole(Allocator *allocator, Extent *hole)
{
    Extent *end = allocator->holes.at + --allocator->holes.len;
    memmove(hole, hole + 1, (size_t)(end - hole) * sizeof *hole);
}

/* The smallest hole that fits. Failing that, the arena grows, starting from a hole at its end. */
static int64_t allocator_allocate(Allocator *allocator, int64_t bytes)
{
    bytes = round_up(bytes, BUFFER_ALIGNMENT);
    if (!bytes)
        return 0;
    Extent *best = NULL;
    FOR_EACH (hole, allocator->holes) {
        bool fits = hole->size >= bytes, last = hole->offset + hole->size == allocator->size;
        if (fits ? !best || hole->size < best->size : last && !best)
            best = hole;
    }
    int64_t offset = best ? best->offset : allocator->size;
    allocator->size = min64(max64(allocator->size, offset + bytes), MAX_ARENA_BYTES);
    if (best && best->size > bytes)
        *best = (Extent){offset + bytes, best->size - bytes};
    else if (best)
        remove_hole(allocator, best);
    return offset;
}

static void allocator_free(Allocator *allocator, int64_t offset, int64_t bytes)
{
    if (!bytes || allocator->size == MAX_ARENA_BYTES)
        return;
    Extent freed = {offset, round_up(bytes, BUFFER_ALIGNMENT)};
    PUSH(allocator->arena, allocator->holes, freed);
    Extent *first = allocator->holes.at, *hole = first + allocator->holes.len - 1;
    for (; hole > first && hole[-1].offset > offset; hole--)
        *hole = hole[-1];
    *hole = freed;
    if (hole + 1 < first + allocator->holes.len && hole[1].offset == offset + hole->size) {
        hole->size += hole[1].size;
        remove_hole(allocator, hole + 1);
    }
    if (hole > first && hole[-1].offset + hole[-1].size == offset) {
        hole[-1].size += hole->size;
        remove_hole(allocator, hole);
    }
}

Memory memory_new(Arena *arena)
{
    return (Memory){.small = {.arena = arena}};
}

Buffer buffer_allocate(Memory *memory, int64_t bytes)
{
    if (bytes <= MAX_SMALL_BUFFER)
        return (Buffer){REGION_SMALL, allocator_allocate(&memory->small, bytes), bytes, false};
    PUSH(memory->small.arena, memory->large,
         {min64(round_up(bytes, BUFFER_ALIGNMENT), MAX_ARENA_BYTES / 2), 0, memory->clock++, INT_MAX, false});
    return (Buffer){-memory->large.len, 0, bytes, false};
}

void buffer_free(Memory *memory, Buffer buffer)
{
    enum { MAX_QUARANTINED = 32, MAX_QUARANTINED_BYTES = 16 << 20 };
    Allocator *allocator = &memory->small;
    if (buffer.region < 0) {
        memory->large.at[-1 - buffer.region].end = memory->clock++;
        return;
    }
    PUSH(allocator->arena, memory->freed, buffer);
    memory->quarantined_bytes += buffer.size;
    while (memory->freed.len - memory->first_quarantined > MAX_QUARANTINED ||
           memory->quarantined_bytes > MAX_QUARANTINED_BYTES) {
        Buffer oldest = memory->freed.at[memory->first_quarantined++];
        memory->quarantined_bytes -= oldest.size;
        allocator_free(allocator, oldest.offset, oldest.size);
    }
}

/* As the buffers come and go. Returns the size of the arena. */
static int64_t pack_in_order(const Memory *memory, LargeBuffer *buffers)
{
    Allocator allocator = {.arena = memory->small.arena};
    LargeBuffer **events = NEW_ARRAY(allocator.arena, LargeBuffer *, memory->clock);
    for (LargeBuffer *buffer = buffers; buffer < buffers + memory->large.len; buffer++)
        events[buffer->start] = events[buffer->end == INT_MAX ? buffer->start : buffer->end] = buffer;
    for (int now = 0; now < memory->clock; now++) {
        if (events[now]->start == now)
            events[now]->offset = allocator_allocate(&allocator, events[now]->size);
        else
            allocator_free(&allocator, events[now]->offset, events[now]->size);
    }
    return allocator.size;
}

static int compare(double a, double b)
{
    return (a > b) - (a < b);
}

static int longest_first(const void *a, const void *b)
{
    const LargeBuffer *x = *(LargeBuffer *const *)a, *y = *(LargeBuffer *const *)b;
    int order = compare(y->end - y->start, x->end - x->start);
    return order ? order : compare(x->start, y->start);
}

static int largest_first(const void *a, const void *b)
{
    int order = compare((double)(*(LargeBuffer *const *)b)->size, (double)(*(LargeBuffer *const *)a)->size);
    return order ? order : longest_first(a, b);
}

/* Those that are live at the peak lie without a gap, as a stack: in a gradient, what is made first is needed
 * last. */
static int peak_first(const void *a, const void *b)
{
    const LargeBuffer *x = *(LargeBuffer *const *)a, *y = *(LargeBuffer *const *)b;
    if (x->at_peak != y->at_peak)
        return compare(y->at_peak, x->at_peak);
    return x->at_peak ? longest_first(a, b) : largest_first(a, b);
}

static void mark_peak(Memory *memory)
{
    double *change = NEW_ARRAY(memory->small.arena, double, memory->clock + 1), live = 0, most = 0;
    FOR_EACH (buffer, memory->large) {
        change[buffer->start] = (double)buffer->size;
        change[min64(buffer->end, memory->clock)] = -(double)buffer->size;
    }
    int peak = 0;
    for (int now = 0; now < memory->clock; now++) {
        peak = (live += change[now]) > most ? now : peak;
        most = fmax(most, live);
    }
    FOR_EACH (buffer, memory->large)
        buffer->at_peak = buffer->start <= peak && peak < buffer->end;
}

/* Each buffer in turn takes the lowest offset that is free throughout its life. */
static int64_t pack_greedily(const Memory *memory, LargeBuffer *buffers,
                             int (*order)(const void *, const void *))
{
    int count = memory->large.len;
    LargeBuffer **all =
        NEW_ARRAY(memory->small.arena, LargeBuffer *, count); /* those that are placed, by offset */
    for (int i = 0; i < count; i++)
        all[i] = &buffers[i];
    qsort((void *)all, (size_t)count, sizeof *all, order);
    int64_t size = 0;
    for (int placed = 0; placed < count && size < MAX_ARENA_BYTES; placed++) {
        LargeBuffer *next = all[placed];
        next->offset = 0;
        int at = 0;
        for (; at < placed && all[at]->offset < next->offset + next->size; at++)
            if (all[at]->start < next->end && next->start < all[at]->end)
                next->offset = max64(next->offset, all[at]->offset + all[at]->size);
        for (at = placed; at > 0 && all[at - 1]->offset > next->offset; at--)
            all[at] = all[at - 1];
        all[at] = next;
        size = max64(size, next->offset + next->size);
    }
    return size;
}

static void relocate(const Memory *memory, Steps steps)
{
    FOR_EACH (step, steps) {
        FOR_EACH (buffer, step->buffers) {
            if (buffer->region >= 0)
                continue;
            buffer->offset += memory->large.at[-1 - buffer->region].offset;
            buffer->region = REGION_ARENA;
        }
        FOR_EACH (body, step->bodies)
            relocate(memory, *body);
    }
}

void memory_lay_out(Memory *memory, Program *program)
{
    enum { MAX_PACKED_GREEDILY = 4096 }; /* it takes quadratic time */
    static int (*const orders[])(const void *, const void *) = {largest_first, longest_first, peak_first};
    int count = memory->large.len;
    mark_peak(memory);
    int64_t least = pack_in_order(memory, memory->large.at);
    for (int i = 0; count && count <= MAX_PACKED_GREEDILY && i < COUNT_OF(orders); i++) {
        LargeBuffer *trial = arena_copy(memory->small.arena, memory->large.at, (size_t)count * sizeof *trial);
        int64_t size = pack_greedily(memory, trial, orders[i]);
        if (size < least) {
            least = size;
            memory->large.at = trial;
        }
    }
    relocate(memory, program->steps);
    program->region_sizes.at[REGION_ARENA] = least;
    program->region_sizes.at[REGION_SMALL] = memory->small.size;
}
