// The heap, and pointers in it.
#include <stdio.h>
#include <stdlib.h>

typedef struct Node {
  struct Node *children[2];
  unsigned key;
} Node;

static void insert(Node **place, unsigned key) {
  while (*place) place = &(*place)->children[key > (*place)->key];
  *place = calloc(1, sizeof(Node));
  (*place)->key = key;
}

static int free_and_measure(Node *node) {
  if (!node) return 0;
  int left = free_and_measure(node->children[0]), right = free_and_measure(node->children[1]);
  free(node);
  return 1 + (left > right ? left : right);
}

int main(void) {
  unsigned state = 1, heights = 0;
  for (int round = 0; round < 40; round++) {
    Node *root = NULL;
    for (int i = 0; i < 2000; i++) insert(&root, state = state * 1664525 + 1013904223);
    heights += free_and_measure(root);
  }
  printf("%u\n", heights);
}
