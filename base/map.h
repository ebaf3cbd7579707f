/* A hash map from byte strings to pointers, in an arena. A zeroed Map is empty. */
#ifndef BASE_MAP_H
#define BASE_MAP_H

#include "base/str.h"

typedef struct {
    const char *key; /* NULL in a free slot */
    uint32_t len, hash;
    void *value;
} MapEntry;

typedef struct {
    MapEntry *entries;
    size_t count, capacity;
} Map;

uint64_t hash_bytes(const void *bytes, size_t size);

static inline uint64_t hash_mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15u;
    return hash ^ hash >> 29;
}

/* The value, or NULL. */
void *map_get(const Map *map, Str key);

/* Where the key's value is kept; it holds NULL if the key is new. Valid until the next insertion.
 * map_slot borrows the key's bytes, and map_slot_copy keeps its own. */
void **map_slot(Arena *arena, Map *map, Str key);
void **map_slot_copy(Arena *arena, Map *map, Str key);

/* The bytes of an object without padding, as a key. */
#define KEY_OF(object) ((Str){(const char *)&(object), sizeof(object)})

#endif
