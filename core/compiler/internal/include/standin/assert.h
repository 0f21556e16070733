// NVRTC has assert built in, and it follows -DNDEBUG. This makes it follow a definition in the source too.
#ifdef NDEBUG
#undef assert
#define assert(condition) ((void)0)
#endif
