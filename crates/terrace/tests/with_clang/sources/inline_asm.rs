//! The forms of assembly that rustc emits.
#![no_std]

use core::arch::x86_64::__m128i;
use core::arch::{asm, global_asm, naked_asm};
use core::ffi::{CStr, c_char};

unsafe extern "C" {
    fn printf(format: *const c_char, ...) -> i32;
    safe fn from_module(x: u64) -> u64;
}

static NUMBER: u64 = 40;

global_asm!(".globl from_module", "from_module:", "mov rax, [rip + {}]", "lea rax, [rax + rdi + {}]", "ret", sym NUMBER, const 2);

#[unsafe(naked)]
extern "C" fn tripled(_: u64) -> u64 {
    naked_asm!(".cfi_startproc", "lea rax, [rdi + 2*rdi]", "ret", ".cfi_endproc")
}

extern "C" fn halved(x: u64) -> u64 {
    x / 2
}

fn show(name: &CStr, value: u64) {
    unsafe { printf(c"%s %lx\n".as_ptr(), name.as_ptr(), value) };
}

#[unsafe(no_mangle)]
extern "C" fn main(count: i32) -> i32 {
    let x = 0x1234_5678_9abc_def0u64.wrapping_mul(count as u64);
    let (mut a, mut b, mut byte, mut float) = (x, 0u64, x as u8, 1.5f64);
    unsafe {
        asm!("/* {0} */", inout(reg) a, options(pure, nomem, nostack));
        asm!("div {0}", in(reg) 10u64, inout("rax") a, inout("rdx") b, options(nomem));
        show(c"divide", a ^ b);
        asm!("mov {0:e}, {1:e}", "xchg {0:l}, {0:h}", "add {2}, {3}", out(reg_abcd) a, in(reg) x, inout(reg_byte) byte, const -3);
        show(c"parts", a + u64::from(byte));
        asm!("call {}", sym halved, in("rdi") x, lateout("rax") a, clobber_abi("C"));
        show(c"call", a + x);
        asm!("addq ${}, {}", const 7, inout(reg) a, options(att_syntax));
        show(c"att", a);
        let mut vector: __m128i = core::mem::transmute([x, 1]);
        asm!("paddq {0}, {0}", "mulsd {1}, {1}", "movd {2:e}, {3}", inout(xmm_reg) vector, inout(xmm_reg) float, out(reg) b, in(xmm_reg) 9u32);
        show(c"vector", core::mem::transmute::<_, [u64; 2]>(vector)[0] ^ float.to_bits() ^ b);
        asm!("2:", "inc {0}", "dec {1}", "jnz 2b", inout(reg) a, inout(reg) 3u64 => _);
        show(c"loop", a);
        asm!("test {0}, {0}", "jnz {1}", in(reg) x, label { show(c"label", 1) });
        #[cfg(target_feature = "avx512bw")]
        {
            asm!("kxnorq {0}, {1}, {1}", "kxorq {0}, {0}, {1}", out(kreg) a, in(kreg) x);
            show(c"mask", a);
            asm!("vaddsd xmm20, xmm20, xmm20", inout("xmm20") float);
            show(c"upper", float.to_bits());
        }
    }
    show(c"module", from_module(tripled(x >> 8)));
    0
}
