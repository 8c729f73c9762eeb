// Initializers, symbols, sections, constructors and exception tables.
#include <cstdint>
#include <cstdio>
#include <stdexcept>

struct Fields {
  unsigned low : 3, middle : 13;
  long double wide;
  __int128 huge;
  const char *text;
  int numbers[100];
} fields = {5, 4097, 1.5L, (__int128)3 << 100, "text" + 1, {1, 2, 3}};
typedef short Shorts __attribute__((vector_size(8)));
typedef bool Bits __attribute__((ext_vector_type(12)));
Shorts shorts = {1, -2, 3, -4};
Bits bits = {1, 0, 0, 1, 1, 0, 0, 0, 0, 1, 0, 1};
static const wchar_t *const words[] = {L"one", L"two\0hidden", L""};
int *const inside = &fields.numbers[2];
alignas(4096) char page[3] = {1};
thread_local int counter = 7, zeroed;
static char large[1 << 24];

extern "C" {
int original(int x) { return x + 1; }
int second_name(int) __attribute__((alias("original")));
int absent(void) __attribute__((weak));
static int doubled(int x) { return 2 * x; }
int (*choose())(int) { return doubled; }
int chosen(int) __attribute__((ifunc("choose")));
int renamed() __asm__("a name.with$marks");
int renamed() { return 9; }
__attribute__((section("entries"), used)) static const int first_entry = 11;
__attribute__((section("entries"), used)) static const int second_entry = 31;
extern const int __start_entries[], __stop_entries[];
}

__attribute__((constructor(1000))) static void later() { puts("later"); }
__attribute__((constructor(200))) static void earlier() { puts("earlier"); }
__attribute__((destructor)) static void last() { puts("last"); }
template <int N> struct Shared { static inline int value = printf("shared %d\n", N); };

static int by_label(int index) {
  static const int distances[] = {(int)((char *)&&zero - (char *)&&zero), (int)((char *)&&one - (char *)&&zero)};
  goto *((char *)&&zero + distances[index]);
zero:
  return 10;
one:
  return 20;
}

struct Guard {
  ~Guard() { puts("cleaned up"); }
};
namespace { struct Local {}; }

__attribute__((noinline)) static void raise_one(int kind) {
  Guard guard;
  if (kind == 0) throw 3;
  if (kind == 1) throw std::out_of_range("range");
  if (kind == 2) throw Local();
  if (kind == 3) throw 2.5;
}

template <class T> __attribute__((noinline)) void catch_some(int kind) {
  try {
    Guard guard;
    try {
      raise_one(kind);
    } catch (T number) {
      printf("number %d\n", number);
    }
  } catch (const std::exception &error) {
    puts(error.what());
  } catch (Local) {
    puts("local");
  }
}

int main() {
  printf("%u %u %Lg %d %s %d %d\n", fields.low, fields.middle, fields.wide, (int)(fields.huge >> 99), fields.text,
         *inside, fields.numbers[99]);
  printf("%d %x %ls %ls\n", shorts[3], *(volatile uint16_t *)&bits & 0xfff, words[0], words[1] + 4);
  printf("%d %d %d %d\n", (int)((uintptr_t)page % 4096), counter++, zeroed, ((volatile char *)large)[sizeof large - 1]);
  printf("%d %d %d %d\n", second_name(1), absent ? 1 : 0, chosen(4), renamed());
  printf("%d %d\n", (int)(__stop_entries - __start_entries), __start_entries[0] + __start_entries[1]);
  printf("%d %d %d\n", Shared<1>::value, by_label(0), by_label(1));
  for (int kind = 0; kind < 5; kind++) try {
      catch_some<int>(kind);
    } catch (...) {
      puts("something else");
    }
}
