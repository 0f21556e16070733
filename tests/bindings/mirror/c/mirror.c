#include "mirror.h"

struct state mirror;

struct state *mirror_state(void) { return &mirror; }

// No byte is 0, so a pattern is a string, and is far from any address. None is 0x7f or 0xff, so no float is a NaN.
unsigned char pattern(unsigned stream, size_t i) {
	uint32_t x = (mirror.salt + stream * 0x9e3779b1u + (uint32_t)i) * 0x85ebca6bu;
	x = (x ^ x >> 15) * 0xc2b2ae35u;
	return (x >> 16) % 126 + 1 + (x >> 8 & 0x80);
}

void fill(void *to, size_t size, unsigned stream) {
	for (size_t i = 0; i < size; i++) ((unsigned char *)to)[i] = pattern(stream, i);
}

// borrow returns library memory that holds a pattern. It goes on past the size, so that reading too far shows.
void *borrow(size_t size, unsigned stream) {
	static uint64_t memory[128][128];
	expect(size < sizeof memory[0], "borrow", "has no room");
	fill(memory[stream], sizeof memory[0], stream);
	return memory[stream];
}

const char *text(size_t length, unsigned stream) {
	char *s = borrow(length, stream);
	s[length] = 0;
	return s;
}

int expect(int ok, const char *name, const char *fault) {
	size_t n = strlen(mirror.faults);
	if (!ok) snprintf(mirror.faults + n, sizeof mirror.faults - n, "%s %s; ", name, fault);
	return ok;
}

void check(const char *name, const void *have, size_t size, unsigned stream) {
	if (!expect(have != NULL, name, "is NULL")) return;
	size_t i = 0;
	while (i < size && ((const unsigned char *)have)[i] == pattern(stream, i)) i++;
	expect(i == size, name, "has the wrong value");
}

void check_text(const char *name, const char *have, size_t length, unsigned stream) {
	check(name, have, length, stream);
	expect(!have || !have[length], name, "does not end in a NUL");
}

// is_helper reports whether a call is on the way to the one under test, and records it if so.
int is_helper(const char *symbol, uint64_t arg) {
	if (!strcmp(symbol, mirror.target)) return 0;
	snprintf(mirror.helper, sizeof mirror.helper, "%s", symbol);
	mirror.helper_arg = arg;
	return 1;
}

uint64_t checksum(const void *bytes, size_t size) {
	uint64_t sum = 14695981039346656037u;
	for (size_t i = 0; i < size; i++) sum = (sum ^ ((const unsigned char *)bytes)[i]) * 1099511628211u;
	return sum;
}
