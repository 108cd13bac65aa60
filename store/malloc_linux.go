package store

// Where a C compiler is at hand, Go builds Pebble with its caches in C's heap.
// glibc gives each thread an arena, and each arena comes to keep a cache's worth
// of freed memory. A build without cgo leaves this file out, and needs none of it.

/*
#include <malloc.h>

__attribute__((constructor)) static void share_one_arena(void) {
#ifdef __GLIBC__
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_THRESHOLD, 1 << 20); // so that a memtable goes back to the system
#endif
}
*/
import "C"
