// Strings, copies of structs, and many calls of the C library.
#include <ctype.h>
#include <stdio.h>
#include <string.h>

typedef struct {
  char text[12];
  int count;
} Word;

static Word table[4096];

static void count(const Word *word) {
  unsigned hash = 0;
  for (size_t i = 0; i < strlen(word->text); i++) hash = hash * 31 + toupper(word->text[i]);
  while (table[hash % 4096].count && strcmp(table[hash % 4096].text, word->text)) hash++;
  if (table[hash % 4096].count++ == 0) table[hash % 4096] = *word;
}

int main(void) {
  unsigned state = 1, most = 0;
  for (int i = 0; i < 60000; i++) {
    Word word = {"", 1};
    for (int letter = 0; letter < 5; letter++) word.text[letter] = "terc"[(state = state * 1664525 + 1013904223) >> 30];
    count(&word);
  }
  for (int i = 0; i < 4096; i++) most = table[i].count > most ? table[i].count : most;
  printf("%u\n", most);
}
