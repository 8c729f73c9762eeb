// Recursion and small arrays.
#include <stdio.h>

static int is_safe(const int *columns, int row, int column) {
  for (int earlier = 0; earlier < row; earlier++) {
    int distance = columns[earlier] - column;
    if (distance == 0 || distance == row - earlier || distance == earlier - row) return 0;
  }
  return 1;
}

static int solutions(int *columns, int row, int size) {
  int count = row == size;
  for (int column = 0; row < size && column < size; column++)
    if (is_safe(columns, row, column)) {
      columns[row] = column;
      count += solutions(columns, row + 1, size);
    }
  return count;
}

int main(void) {
  int columns[10];
  printf("%d\n", solutions(columns, 0, 10));
}
