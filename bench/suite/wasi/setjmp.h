/* Debian's wasi-libc has no setjmp. Compilers turn these two calls into those of setjmp.c. */
#ifndef SETJMP_H
#define SETJMP_H

typedef struct {
    void *words[4];
} jmp_buf[1];

__attribute__((returns_twice)) int setjmp(jmp_buf);
__attribute__((noreturn)) void longjmp(jmp_buf, int);

#endif
