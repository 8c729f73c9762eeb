// Floating point on a grid.
#include <stdio.h>

enum { SIZE = 64 };
static double grids[2][SIZE][SIZE];

int main(void) {
  for (int i = 0; i < SIZE; i++) grids[0][0][i] = grids[1][0][i] = 100;
  for (int step = 0; step < 120; step++) {
    double(*old)[SIZE] = grids[step % 2], (*new)[SIZE] = grids[1 - step % 2];
    for (int y = 1; y < SIZE - 1; y++)
      for (int x = 1; x < SIZE - 1; x++) new[y][x] = (old[y - 1][x] + old[y + 1][x] + old[y][x - 1] + old[y][x + 1]) / 4;
  }
  printf("%f\n", grids[0][5][SIZE / 2]);
}
