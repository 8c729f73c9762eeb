//! Calls between the interpreter and native code, by the System V convention of x86-64.

use terrace_ir::{Module, Type};

/// The registers of a call, and then of its result.
#[derive(Default)]
#[repr(C)]
pub(super) struct Machine {
    vectors: [[u8; 16]; 8],
    /// `rdi` to `r9`; for a result, `rax` and `rdx`.
    words: [[u8; 8]; 6],
    x87: [u8; 16],
    /// Whether the result is in `x87`.
    pub uses_x87: u64,
    /// The arguments in memory, and for a call from the interpreter their size, a multiple of 16.
    pub stack: usize,
    pub stack_size: usize,
}

#[derive(Clone, Copy)]
pub(super) enum Place {
    /// The first of one or two.
    Word(usize),
    Vector(usize),
    /// An offset.
    Stack(usize),
    X87,
}

impl Machine {
    /// `None` for a place in memory.
    pub fn register(&mut self, place: Place) -> Option<&mut [u8]> {
        match place {
            Place::Word(index) => Some(self.words[index..].as_flattened_mut()),
            Place::Vector(index) => Some(&mut self.vectors[index]),
            Place::X87 => Some(&mut self.x87),
            Place::Stack(_) => None,
        }
    }
}

/// Gives out the places of a call's arguments, or of its results, in order.
#[derive(Default)]
pub(super) struct Places {
    words: usize,
    vectors: usize,
    pub stack: usize,
}

impl Places {
    pub fn in_memory(&mut self, size: u64, align: u64) -> usize {
        let start = self.stack.next_multiple_of(align.max(8) as usize);
        self.stack = start + (size as usize).next_multiple_of(8);
        start
    }

    /// `None` for a type that C does not pass in one piece.
    pub fn argument(&mut self, module: &Module, ty: Type) -> Option<Place> {
        let size = Some(module.store_size(ty)).filter(|size| (1..=16).contains(size) && !ty.is_aggregate())?;
        let words = size.div_ceil(8) as usize;
        if (ty.is_int() || ty.is_ptr()) && self.words + words <= 6 {
            self.words += words;
            Some(Place::Word(self.words - words))
        } else if (ty.is_float() || ty.is_vector()) && ty != Type::X86_FP80 && self.vectors < 8 {
            self.vectors += 1;
            Some(Place::Vector(self.vectors - 1))
        } else {
            Some(Place::Stack(self.in_memory(size, size.next_power_of_two())))
        }
    }

    /// The place of a result, or of each of its fields.
    pub fn of_result(module: &Module, ty: Type) -> Option<Vec<(Type, Place)>> {
        let (mut places, alone) = (Self::default(), [ty]);
        let parts = match ty {
            Type::VOID => &[][..],
            Type::X86_FP80 => return Some(vec![(ty, Place::X87)]),
            _ if ty.is_struct() => &module.struct_type(ty).fields,
            _ => &alone,
        };
        let parts = parts.iter().map(|&part| Some((part, places.argument(module, part)?))).collect();
        if places.words <= 2 && places.vectors <= 2 && places.stack == 0 { parts } else { None }
    }
}

#[cfg(all(target_arch = "x86_64", unix))]
macro_rules! with_machine {
    ($($line:literal),* $(; $name:ident = sym $symbol:path)?) => {
        std::arch::naked_asm!(
            $($line,)*
            words = const std::mem::offset_of!(Machine, words),
            x87 = const std::mem::offset_of!(Machine, x87),
            uses_x87 = const std::mem::offset_of!(Machine, uses_x87),
            stack = const std::mem::offset_of!(Machine, stack),
            $($name = sym $symbol,)?
        )
    };
}

/// Calls `function` with the arguments in `machine`, and leaves the results there.
#[cfg(all(target_arch = "x86_64", unix))]
#[unsafe(naked)]
pub(super) unsafe extern "C" fn call(machine: &mut Machine, function: usize) {
    with_machine!(
        "push rbp; mov rbp, rsp; push rbx; push rbx; mov rbx, rdi; mov r11, rsi",
        "mov rcx, [rbx + {stack} + 8]; sub rsp, rcx; and rsp, -64; mov rsi, [rbx + {stack}]; mov rdi, rsp; jrcxz 2f; rep movsb",
        "2: .irp n, 0, 1, 2, 3, 4, 5, 6, 7; movups xmm\\n, [rbx + 16 * \\n]; .endr",
        "lea rax, [rbx + {words}]; mov rdi, [rax]; mov rsi, [rax + 8]; mov rdx, [rax + 16]",
        "mov rcx, [rax + 24]; mov r8, [rax + 32]; mov r9, [rax + 40]; mov eax, 8; call r11",
        "mov [rbx + {words}], rax; mov [rbx + {words} + 8], rdx; movups [rbx], xmm0; movups [rbx + 16], xmm1",
        "cmp qword ptr [rbx + {uses_x87}], 0; je 3f; fstp tbyte ptr [rbx + {x87}]",
        "3: mov rbx, [rbp - 8]; leave; ret"
    )
}

/// Where each [`stub`] jumps. It hands a [`Machine`] and the stub's number to [`super::on_callback`].
#[cfg(all(target_arch = "x86_64", unix))]
#[unsafe(naked)]
unsafe extern "C" fn receive() {
    with_machine!(
        "push rbp; mov rbp, rsp; sub rsp, 256",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7; movups [rsp + 16 * \\n], xmm\\n; .endr",
        "lea rax, [rsp + {words}]; mov [rax], rdi; mov [rax + 8], rsi; mov [rax + 16], rdx",
        "mov [rax + 24], rcx; mov [rax + 32], r8; mov [rax + 40], r9",
        "lea rax, [rbp + 16]; mov [rsp + {stack}], rax; mov qword ptr [rsp + {uses_x87}], 0",
        "mov rdi, rsp; mov esi, r11d; call {handler}",
        "mov rax, [rsp + {words}]; mov rdx, [rsp + {words} + 8]; movups xmm0, [rsp]; movups xmm1, [rsp + 16]",
        "cmp qword ptr [rsp + {uses_x87}], 0; je 2f; fld tbyte ptr [rsp + {x87}]",
        "2: leave; ret";
        handler = sym super::on_callback
    )
}

/// The interpreter refuses a host of another kind, and so never gets here.
#[cfg(not(all(target_arch = "x86_64", unix)))]
pub(super) unsafe extern "C" fn call(_: &mut Machine, _: usize) {
    unreachable!()
}

#[cfg(not(all(target_arch = "x86_64", unix)))]
use super::on_callback as receive;

pub(super) const STUB_SIZE: usize = 32;

/// Code that native callers can take for the function with this number.
pub(super) fn stub(number: u32) -> [u8; STUB_SIZE] {
    const MOVE_TO_R11: [u8; 2] = [0x41, 0xBB];
    const JUMP_THROUGH_NEXT_WORD: [u8; 6] = [0xFF, 0x25, 0, 0, 0, 0];
    let code = [
        &MOVE_TO_R11[..],
        &number.to_le_bytes(),
        &JUMP_THROUGH_NEXT_WORD,
        &(receive as *const () as u64).to_le_bytes(),
    ]
    .concat();
    std::array::from_fn(|index| code.get(index).copied().unwrap_or(0xCC))
}
