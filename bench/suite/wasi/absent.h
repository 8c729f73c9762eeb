/* What Lua's library calls and WASI cannot do. */
struct _IO_FILE *tmpfile(void);
char *tmpnam(char *);
int system(const char *);
