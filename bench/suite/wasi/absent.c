/* What Lua's library calls and WASI cannot do. Each fails as the C standard allows. */
#include <stddef.h>

void *tmpfile(void) { return NULL; }
char *tmpnam(char *name) { return NULL; }
int system(const char *command) { return command ? -1 : 0; }
