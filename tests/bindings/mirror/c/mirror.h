// What every function of a mirror library shares. testdata/probe/library_test.go has the same struct and pattern.
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum mode { LOADING, QUIET, CHECKING };

struct state {
	uint32_t mode, salt;
	int32_t result;       // returned at once if it is not 0
	uint32_t omitted;     // optional arguments must be NULL
	uint32_t raw;         // every argument is a plain value
	uint32_t revised;     // the size of a struct that the caller has an earlier revision of
	uint64_t calls;
	uint64_t helper_arg;
	uint64_t sizes[32];   // of each parameter, or of what it points to
	void *args[32];       // the address of each parameter
	void (*hook)(void);   // runs before any argument is looked at
	void (*fire)(void);   // calls the callback that was passed last
	char target[64], helper[64], faults[1024];
};

extern struct state mirror;

unsigned char pattern(unsigned stream, size_t i);
void fill(void *to, size_t size, unsigned stream);
void *borrow(size_t size, unsigned stream);
const char *text(size_t length, unsigned stream);
int expect(int ok, const char *name, const char *fault);
void check(const char *name, const void *have, size_t size, unsigned stream);
void check_text(const char *name, const char *have, size_t length, unsigned stream);
int is_helper(const char *symbol, uint64_t arg);
uint64_t checksum(const void *bytes, size_t size);
struct state *mirror_state(void);
