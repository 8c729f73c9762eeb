// What translated PTX runs on: each thread of a block is a coroutine, which gives way where it waits for others.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

typedef uint8_t u8, b8, pred;
typedef uint16_t u16, b16;
typedef uint32_t u32, b32;
typedef uint64_t u64, b64;
typedef int8_t s8;
typedef int16_t s16;
typedef int32_t s32;
typedef int64_t s64;
typedef unsigned __int128 u128;
typedef __int128 s128;
typedef _Float16 f16;
typedef float f32;
typedef double f64;
typedef void Function(char **params, char *result);

#define AS(type, value) (((union { u64 bits; type own; }){.bits = (value)}).own)
#define BITS(type, value) ({ u64 bits_ = 0; type own_ = (value); memcpy(&bits_, &own_, sizeof own_); bits_; })

enum { STACK = 1 << 17, WHOLE_BLOCK = -1 };
static struct Thread {
  ucontext_t context;
  char stack[STACK];
  // What it waits for: nothing, the lanes of this mask, or the whole block.
  s64 waits;
  int is_done;
  u32 value, seen[32];
} threads[1024], *current;
static ucontext_t scheduler;
static u32 ctaid_x, nctaid_x, ntid_x;
static Function *kernel;
static char **kernel_params;
#define tid_x ((u32)(current - threads))
#define laneid (tid_x % 32)
#define WARP_SZ 32

struct Block { char *start; size_t size; struct Block *next; } **managed;

static void fail(const char *what) { fprintf(stderr, "thread %u of block %u: %s\n", tid_x, ctaid_x, what), abort(); }

// A GPU faults on an access that is not aligned, and cannot reach the host's own memory.
static char *reach(u64 address, u64 size, int is_parameter) {
  char *place = (char *)address;
  extern char __ehdr_start[] __attribute__((visibility("hidden"))), _end[] __attribute__((visibility("hidden")));
  if (address % size) fail("a misaligned access");
  if (is_parameter || (place >= __ehdr_start && place < _end)) return place;
  for (struct Block *block = *managed; block; block = block->next)
    if (place >= block->start && place + size <= block->start + block->size) return place;
  return fail("an access outside the device's memory"), place;
}

static u32 *meet(s64 others, u32 value) {
  current->waits = others, current->value = value;
  swapcontext(&current->context, &scheduler);
  return current->seen;
}

static u32 ballot(u32 mask, int vote) {
  u32 *votes = meet(mask, vote), all = 0;
  for (int lane = 0; lane < 32; lane++) all |= (mask >> lane & votes[lane] & 1) << lane;
  return all;
}

static u32 shuffle(char mode, u32 value, int amount, int limits, u32 mask) {
  int segment = limits >> 8 & 31, least = laneid & segment, last = least | (limits & 31 & ~segment);
  amount &= 31;
  int from = mode == 'u' ? laneid - amount : mode == 'd' ? laneid + amount : mode == 'b' ? laneid ^ amount : least | (amount & ~segment);
  return meet(mask, value)[(mode == 'u' ? from >= last : from <= last) ? from : laneid];
}

static u32 permute(u32 low, u32 high, u32 choice) {
  u32 result = 0;
  for (int byte = 0; byte < 4; byte++, choice >>= 4) {
    s8 chosen = ((u64)high << 32 | low) >> 8 * (choice & 7);
    result |= (u32)(u8)(choice & 8 ? chosen >> 7 : chosen) << 8 * byte;
  }
  return result;
}

static u64 reverse(u64 value, int width) {
  u64 result = 0;
  for (; width--; value >>= 1) result = result << 1 | (value & 1);
  return result;
}

static void finish(void) { current->is_done = 1, setcontext(&scheduler); }
static void start(void) { kernel(kernel_params, NULL), finish(); }

// Lets a thread and those that it waits for go on, if all are there.
static int release(u32 number) {
  s64 waits = threads[number].waits;
  u32 first = waits == WHOLE_BLOCK ? 0 : number & ~31, end = waits == WHOLE_BLOCK || first + 32 > ntid_x ? ntid_x : first + 32;
  u32 seen[32] = {0};
#define MEMBERS for (u32 other = first; other < end; other++) if (!threads[other].is_done && waits >> other % 32 & 1)
  MEMBERS {
    if (threads[other].waits != waits) return 0;
    seen[waits == WHOLE_BLOCK ? 0 : other % 32] += threads[other].value;
  }
  MEMBERS threads[other].waits = 0, memcpy(threads[other].seen, seen, sizeof seen);
  return 1;
}

void launch(Function *entry, char **params, u32 blocks, u32 count) {
  kernel = entry, kernel_params = params, nctaid_x = blocks, ntid_x = count;
  for (ctaid_x = 0; ctaid_x < blocks; ctaid_x++) {
    for (current = threads; current < threads + count; current++) {
      getcontext(&current->context);
      current->context.uc_stack = (stack_t){.ss_sp = current->stack, .ss_size = STACK};
      current->is_done = current->waits = 0;
      makecontext(&current->context, start, 0);
    }
    for (int is_alive = 1, has_moved = 1; is_alive;) {
      if (!has_moved) fail("threads wait for each other");
      is_alive = has_moved = 0;
      for (current = threads; current < threads + count; current++) {
        if (!current->is_done && (!current->waits || release(tid_x))) has_moved = 1, swapcontext(&scheduler, &current->context);
        is_alive |= !current->is_done;
      }
    }
  }
}
