#include "cuda.h"

KERNEL(saxpy) {
  int i = INDEX;
  if (i < n) c[i] = 2.0f * a[i] + b[i];
}

struct __attribute__((aligned(16))) Four { float x, y, z, w; };

KERNEL(add_vectors) {
  for (int i = INDEX; i < n; i += STRIDE) {
    Four p = ((const Four *)a)[i], q = ((const Four *)b)[i];
    ((Four *)c)[i] = {p.x + q.x, p.y + q.y, p.z + q.z, p.w + q.w};
  }
}

KERNEL(reduce) {
  SHARED float part[256];
  part[THREAD] = a[INDEX] + a[INDEX + n];
  __syncthreads();
  for (int half = 128; half > 0; half /= 2) {
    if (THREAD < half) part[THREAD] += part[THREAD + half];
    __syncthreads();
  }
  if (THREAD == 0) c[BLOCK] = part[0];
}

KERNEL(dot) {
  float sum = 0;
  for (int i = INDEX; i < 4 * n; i += STRIDE) sum += a[i] * b[i];
  for (int distance = 16; distance > 0; distance /= 2) sum += __nvvm_shfl_sync_down_f32(ALL, sum, distance, 31);
  if (THREAD % 32 == 0) __nvvm_atom_add_gen_f(c + BLOCK, sum);
}

KERNEL(matmul) {
  SHARED float left[16][16], right[16][16];
  int side = SIDE, x = THREAD % 16, y = THREAD / 16;
  int row = BLOCK / (side / 16) * 16 + y, column = BLOCK % (side / 16) * 16 + x;
  float sum = 0;
  for (int start = 0; start < side; start += 16) {
    left[y][x] = a[row * side + start + x];
    right[y][x] = b[(start + y) * side + column];
    __syncthreads();
    for (int k = 0; k < 16; k++) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  c[row * side + column] = sum;
}

KERNEL(histogram) {
  SHARED int bins[256];
  bins[THREAD] = 0;
  __syncthreads();
  for (int i = INDEX; i < 2 * n; i += STRIDE) ADD(&bins[d[256 + i] & 255], 1);
  __syncthreads();
  ADD(d + THREAD, bins[THREAD]);
}

KERNEL(stencil) {
  int side = SIDE, i = INDEX, row = i / side, column = i % side;
  if (row > 0 && row < side - 1 && column > 0 && column < side - 1)
    c[i] = a[i - side] + a[i - 1] - 4.0f * a[i] + a[i + 1] + a[i + side];
}

KERNEL(spmv) {
  int row = INDEX;
  float sum = 0;
  for (int at = 3 * row + d[row] % 3; at < 3 * row + 3 + d[row + 1] % 3; at++) sum += a[at] * b[d[at] & (n - 1)];
  c[row] = sum;
}

KERNEL(transpose) {
  SHARED float tile[16][17];
  int side = SIDE, x = THREAD % 16, y = THREAD / 16, top = BLOCK / (side / 16) * 16, left = BLOCK % (side / 16) * 16;
  tile[y][x] = a[(top + y) * side + left + x];
  __syncthreads();
  c[(left + y) * side + top + x] = tile[x][y];
}

KERNEL(scan) {
  SHARED int totals[8];
  int value = d[INDEX] & 15, lane = THREAD % 32;
  for (int distance = 1; distance < 32; distance *= 2) {
    int lower = __nvvm_shfl_sync_up_i32(ALL, value, distance, 0);
    if (lane >= distance) value += lower;
  }
  if (lane == 31) totals[THREAD / 32] = value;
  __syncthreads();
  for (int warp = 0; warp < THREAD / 32; warp++) value += totals[warp];
  d[INDEX] = value;
}

CONSTANT float taps[7] = {1, -2, 3, 5, 3, -2, 1};

KERNEL(convolve) {
  float sum = 0;
  for (int tap = 0; tap < 7; tap++) sum += taps[tap] * a[INDEX + tap];
  c[INDEX] = sum;
}

KERNEL(collatz) {
  unsigned long value = d[INDEX] % 1000 + 1;
  int steps = 0;
  for (; value != 1; steps++) value = value & 1 ? 3 * value + 1 : value / 2;
  d[INDEX] = steps + __builtin_popcount(__nvvm_vote_ballot_sync(ALL, steps > 50));
}
