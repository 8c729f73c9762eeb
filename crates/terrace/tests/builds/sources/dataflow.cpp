#include <assert.h>
#include <sanitizer/dfsan_interface.h>
#include <stdio.h>
#include <string.h>

struct Pair { long first, second; };
extern "C" {
Pair swap(Pair);
int functional(int, int), discarded(int), custom(int), custom_variadic(int, ...);
int __dfsw_custom(int value, dfsan_label label, dfsan_label *result) {
  *result = label << 4;
  return value + 1;
}
int __dfsw_custom_variadic(int count, dfsan_label, dfsan_label *labels, dfsan_label *result, ...) {
  *result = labels[count - 1];
  return 0;
}
}
template <class T> dfsan_label of(const T &value) { return dfsan_read_label(&value, sizeof value); }
__attribute__((noinline)) int checked(int value) {
  if (value < 0) throw value;
  return value;
}

int main() {
  int a = 1, b = 2, table[4] = {5, 6, 7, 8};
  dfsan_set_label(1, &a, sizeof a);
  dfsan_set_label(2, &b, sizeof b);
  dfsan_set_label(4, &table[2], 1);
  assert(of(a + b) == 3 && of(a * 2.5) == 1 && of(table[0]) == 0 && of(+table[a]) == 1 && of(+table[b]) == 6);

  Pair pair = swap({a, b});
  assert(of(pair.first) == 2 && of(pair.second) == 1);
  int copy[4], sum = 0;
  memcpy(copy, table, sizeof copy);
  for (volatile int index = 0; index < 4; index = index + 1) sum += copy[index];
  assert(of(copy[1]) == 0 && of(sum) == 4);
  memset(copy, b, sizeof copy);
  assert(of(copy[2]) == 2);
  try { assert(of(checked(a)) == 1); checked(-b); } catch (int thrown) { assert(of(thrown) == 2); }

  int (*volatile pointer)(int) = custom;
  assert(of(functional(a, b)) == 3 && of(discarded(a)) == 0 && of(custom(b)) == 32 && of(pointer(a)) == 16);
  assert(custom(a) == 2 && of(custom_variadic(2, a, b)) == 2);
  char text[20];
  snprintf(text, sizeof text, "x%d", b);
  assert(of(text[0]) == 0 && of(text[1]) == 2);
  puts("all labels are right");
}
