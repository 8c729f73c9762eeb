/* Loops of many kinds, one to a function. The first argument names the one to run; with none, they are listed. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 2048 };
static float fa[4 * N], fb[4 * N], fc[4 * N];
static double da[2 * N], db[2 * N], dc[2 * N];
static int32_t ia[2 * N], ib[2 * N];
static int64_t la[N], lb[N];
static int16_t sa[2 * N], sb[2 * N], sc[2 * N];
static uint8_t ba[4 * N], bb[4 * N], bc[4 * N];

#define LOOP __attribute__((noinline))
#define EACH for (int i = 0; i < n; i++)

LOOP void triad(double *a, const double *b, const double *c, double s, int n) { EACH a[i] = b[i] + s * c[i]; }
LOOP void horner(float *y, const float *x, int n) { EACH y[i] = ((0.25f * x[i] - 1.5f) * x[i] + 2.0f) * x[i] - 0.5f; }
LOOP void relu(float *x, const float *bias, int n) { EACH x[i] = x[i] + bias[i] > 0 ? x[i] + bias[i] - 0.5f : 0; }
LOOP void fir(float *y, const float *x, int n) { EACH y[i] = 0.1f * x[i] + 0.4f * x[i + 1] + 0.4f * x[i + 2] + 0.1f * x[i + 3]; }
LOOP void ratio(double *a, const double *b, const double *c, int n) { EACH a[i] = fabs(b[i]) / (c[i] * c[i] + 1); }
LOOP void to_double(double *a, const float *x, const int32_t *k, int n) { EACH a[i] = (double)x[i] * k[i]; }
LOOP void quantize(int16_t *out, const float *x, int n) {
    EACH {
        int v = (int)(x[i] * 900.0f);
        out[i] = v < -32768 ? -32768 : v > 32767 ? 32767 : v;
    }
}
LOOP void blend(uint8_t *out, const uint8_t *a, const uint8_t *b, uint8_t w, int n) { EACH out[i] = (a[i] * w + b[i] * (255 - w)) >> 8; }
LOOP void average(uint8_t *out, const uint8_t *a, const uint8_t *b, int n) { EACH out[i] = (a[i] + b[i] + 1) >> 1; }
LOOP void grey(uint8_t *out, const uint8_t *rgba, int n) {
    EACH out[i] = (77 * rgba[4 * i] + 150 * rgba[4 * i + 1] + 29 * rgba[4 * i + 2]) >> 8;
}
LOOP void upper(uint8_t *out, const uint8_t *in, int n) { EACH out[i] = in[i] >= 'a' && in[i] <= 'z' ? in[i] - 32 : in[i]; }
LOOP void mix(int16_t *stereo, const int16_t *left, const int16_t *right, int n) {
    EACH stereo[2 * i] = (left[i] * 23170) >> 15, stereo[2 * i + 1] = right[i] / 2;
}
LOOP void reverse(int32_t *out, const int32_t *in, int n) { EACH out[i] = in[n - 1 - i]; }
LOOP void hash(int32_t *out, const int32_t *in, int n) {
    EACH {
        uint32_t h = (uint32_t)in[i] * 2654435761u + i;
        out[i] = h ^ h >> 15;
    }
}
LOOP void delta(int32_t *out, const int32_t *in, int n) {
    int32_t last = 0;
    EACH out[i] = in[i] - last, last = in[i];
}
LOOP void keep_large(int32_t *out, const int32_t *in, int n) { EACH if (in[i] > 5000) out[i] = in[i]; }
LOOP void look_up(float *out, const float *table, const uint8_t *in, int n) { EACH out[i] = 2 * table[in[i]] + 1; }
LOOP void cross(float *out, const float *a, const float *b, int n) {
    EACH {
        out[3 * i] = a[3 * i + 1] * b[3 * i + 2] - a[3 * i + 2] * b[3 * i + 1];
        out[3 * i + 1] = a[3 * i + 2] * b[3 * i] - a[3 * i] * b[3 * i + 2];
        out[3 * i + 2] = a[3 * i] * b[3 * i + 1] - a[3 * i + 1] * b[3 * i];
    }
}
LOOP int distance(const uint8_t *a, const uint8_t *b, int n) {
    int sum = 0;
    EACH sum += abs(a[i] - b[i]);
    return sum;
}
LOOP int spread(const int32_t *a, int n) {
    int low = a[0], high = a[0];
    EACH low = a[i] < low ? a[i] : low, high = a[i] > high ? a[i] : high;
    return high - low;
}
LOOP int64_t widen_sum(const int32_t *a, int n) {
    int64_t sum = 0;
    EACH sum += a[i];
    return sum;
}
LOOP int64_t parity(const int64_t *a, const int64_t *b, int n) {
    int64_t bits = 0;
    EACH bits ^= a[i] & ~b[i];
    return bits;
}
LOOP size_t lines(const uint8_t *text, int n) {
    size_t count = 0;
    EACH count += text[i] == '\n';
    return count;
}
LOOP void prefix(int32_t *out, const int32_t *in, int n) {
    uint32_t sum = 0;
    EACH out[i] = sum += in[i];
}
LOOP void lerp(float *out, const float *a, const float *b, float t, int n) { EACH out[i] = a[i] + t * (b[i] - a[i]); }
LOOP void complex_product(float *out, const float *a, const float *b, int n) {
    EACH {
        out[2 * i] = a[2 * i] * b[2 * i] - a[2 * i + 1] * b[2 * i + 1];
        out[2 * i + 1] = a[2 * i] * b[2 * i + 1] + a[2 * i + 1] * b[2 * i];
    }
}
LOOP void laplace(double *out, const double *in, int n) { EACH out[i] = in[i] - 2 * in[i + 1] + in[i + 2]; }
LOOP void brighten(uint8_t *out, const uint8_t *in, int n) { EACH out[i] = in[i] + 40 > 255 ? 255 : in[i] + 40; }
LOOP void normalize(float *out, const uint8_t *in, int n) { EACH out[i] = (in[i] - 128) * (1.0f / 128); }
LOOP void swap_bytes(int32_t *out, const int32_t *in, int n) { EACH out[i] = __builtin_bswap32(in[i]); }
LOOP void zigzag(int16_t *out, const int16_t *in, int n) { EACH out[i] = (uint16_t)in[i] << 1 ^ in[i] >> 15; }
LOOP void remainders(int32_t *out, const int32_t *in, int n) { EACH out[i] = in[i] % 7; }
LOOP void halve(uint8_t *out, const uint8_t *in, int n) { EACH out[i] = (in[2 * i] + in[2 * i + 1]) / 2; }
LOOP void choose(double *out, const double *a, const double *b, int n) { EACH out[i] = a[i] < b[i] ? a[i] * 2 : b[i] + 1; }
LOOP int energy(const int16_t *a, int n) {
    unsigned sum = 0;
    EACH sum += a[i] * a[i];
    return sum;
}
LOOP int differing_bits(const int64_t *a, const int64_t *b, int n) {
    int count = 0;
    EACH count += __builtin_popcountll(a[i] ^ b[i]);
    return count;
}
LOOP int peak(const int16_t *a, int n) {
    int most = 0;
    EACH most = abs(a[i]) > most ? abs(a[i]) : most;
    return most;
}
LOOP int in_range(const float *a, int n) {
    int count = 0;
    EACH if (a[i] > -3 && a[i] < 9) count++;
    return count;
}

#define ALL(X)                                                                                                        \
    X(triad, 600, triad(da, db, dc, 0.5, n)) X(horner, 900, horner(fa, fb, n)) X(relu, 900, relu(fa, fb, n))          \
    X(fir, 600, fir(fa, fb, n)) X(ratio, 300, ratio(da, db, dc, n)) X(to_double, 500, to_double(da, fb, ib, n))       \
    X(quantize, 800, quantize(sa, fb, n)) X(blend, 1000, blend(ba, bb, bc, round, n))                                 \
    X(average, 4000, average(ba, bb, bc, n)) X(grey, 300, grey(ba, bb, n)) X(upper, 3000, upper(ba, bb, n))           \
    X(mix, 600, mix(sa, sb, sc, n)) X(reverse, 1000, reverse(ia, ib, n)) X(hash, 700, hash(ia, ib, n))                \
    X(delta, 900, delta(ia, ib, n)) X(keep_large, 300, keep_large(ia, ib, n)) X(look_up, 200, look_up(fa, fb, bb, n)) \
    X(cross, 100, cross(fa, fb, fc, n)) X(distance, 2000, total += distance(bb, bc + round % 2, n))                   \
    X(spread, 1000, total += spread(ib + round % 2, n)) X(widen_sum, 800, total += widen_sum(ib + round % 2, n))      \
    X(parity, 700, total += parity(la + round % 2, lb, n)) X(lines, 500, total += lines(bb + round % 2, n))           \
    X(prefix, 200, prefix(ia, ib, n)) X(lerp, 800, lerp(fa, fb, fc, 0.3f, n))                                         \
    X(complex_product, 250, complex_product(fa, fb, fc, n)) X(laplace, 500, laplace(da, db, n))                       \
    X(brighten, 3000, brighten(ba, bb, n)) X(normalize, 900, normalize(fa, bb, n))                                    \
    X(swap_bytes, 1000, swap_bytes(ia, ib, n)) X(zigzag, 2000, zigzag(sa, sb, n))                                     \
    X(remainders, 500, remainders(ia, ib, n)) X(halve, 1000, halve(ba, bb, n))                                        \
    X(choose, 500, choose(da, db, dc, n)) X(energy, 1500, total += energy(sb + round % 2, n))                         \
    X(differing_bits, 500, total += differing_bits(la + round % 2, lb, n))                                            \
    X(peak, 1500, total += peak(sb + round % 2, n)) X(in_range, 900, total += in_range(fb + round % 2, n))

static uint64_t digest(const void *data, size_t size, uint64_t sum) {
    for (size_t i = 0; i < size; i++) sum = sum * 31 + ((const uint8_t *)data)[i];
    return sum;
}

int main(int argc, char **argv) {
    int n = N - argc;
    uint32_t random = 1;
    for (int i = 0; i < 4 * N; i++) {
        random = random * 1664525 + 1013904223;
        fb[i] = (int)(random >> 24) / 4.0f - 32, fc[i] = i % 9, bb[i] = random >> 16, bc[i] = random >> 8;
        db[i / 2] = fb[i], dc[i / 2] = i % 5, ib[i / 2] = random % 10000;
        sb[i / 2] = random >> 12, sc[i / 2] = random >> 16, la[i / 4] = (int64_t)random << 20, lb[i / 4] = random;
    }
    uint64_t total = 0;
#define RUN(name, thousands, call)                                   \
    if (argc < 2) puts(#name);                                       \
    else if (!strcmp(argv[1], #name))                                \
        for (int round = 0; round < thousands * 1000; round++) call;
    ALL(RUN)
    total = digest(fa, sizeof fa, digest(da, sizeof da, digest(ia, sizeof ia, digest(sa, sizeof sa, digest(ba, sizeof ba, total)))));
    if (argc >= 2) printf("%016llx\n", (unsigned long long)total);
    return 0;
}
