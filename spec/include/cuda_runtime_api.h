/* Stands in for the toolkit's header, of which libraries need only the types. */
#include <driver_types.h>
#include <library_types.h>
