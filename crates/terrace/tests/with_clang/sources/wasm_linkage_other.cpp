// The other half of wasm_linkage.c, with what only C++ has: comdats, tables of virtual functions, and static objects.
#include <stdio.h>

template <class T> struct Counter {
  static inline T total = puts("initialized once") >= 0;
  virtual T add(T more) { return total += more; }
  ~Counter() { puts("destroyed"); }
};
static Counter<int> counter;
Counter<int> *volatile some_counter = &counter;

extern "C" {
int replaced(void) { return 2; }
int without_prototype(int count, double each) { return count * each; }
int from_other(int x) { return some_counter->add(x); }
}
