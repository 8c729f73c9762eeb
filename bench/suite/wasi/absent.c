/* Each fails as the C standard allows. */
#include "absent.h"

struct _IO_FILE *tmpfile(void) { return 0; }
char *tmpnam(char *name) { return 0; }
int system(const char *command) { return command ? -1 : 0; }
