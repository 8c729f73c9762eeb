// The little of CUDA that the kernels need, so that clang can compile them without NVIDIA's toolkit.
#define KERNEL(name) \
  extern "C" __attribute__((global)) void name(const float *__restrict a, const float *__restrict b, float *__restrict c, int *d, int n)
#define DEVICE __attribute__((device))
#define SHARED __attribute__((shared))
#define CONSTANT __attribute__((constant))
#define THREAD ((int)__nvvm_read_ptx_sreg_tid_x())
#define BLOCK ((int)__nvvm_read_ptx_sreg_ctaid_x())
#define INDEX (BLOCK * (int)__nvvm_read_ptx_sreg_ntid_x() + THREAD)
#define STRIDE ((int)(__nvvm_read_ptx_sreg_nctaid_x() * __nvvm_read_ptx_sreg_ntid_x()))
#define ADD(place, amount) __atomic_fetch_add(place, amount, __ATOMIC_RELAXED)
#define ALL 0xffffffffu
// Each block has 256 threads, and there is a thread for each of `n`, which is a power of 4. Each array has 4 `n` elements.
#define SIDE (1 << (31 - __builtin_clz(n)) / 2)
