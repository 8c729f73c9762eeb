// The source of primes.ll, which is clang's output before any optimization:
//     clang-22 -O2 -Xclang -disable-llvm-passes -fno-discard-value-names -fno-ident -S -emit-llvm primes.c
#include <stdio.h>

enum { LIMIT = 1000000 };

static char is_composite[LIMIT];

static void cross_out_multiples(long prime) {
    for (long multiple = prime * prime; multiple < LIMIT; multiple += prime)
        is_composite[multiple] = 1;
}

int main(void) {
    int count = 0;
    for (long number = 2; number < LIMIT; number++) {
        if (!is_composite[number]) {
            count++;
            cross_out_multiples(number);
        }
    }
    printf("%d primes below %d\n", count, LIMIT);
    return 0;
}
