//! What the targets with registers, stack frames and ELF objects share, from the IR to the file.
//!
//! An [`Architecture`] fills in the stages. Its selector implements [`Values`], [`Calls`] and [`Assembly`], and its
//! emitter [`Emitter`]; what those traits provide is the part that does not depend on the instruction set.

mod arguments;
mod assembly;
mod assembly_text;
mod calls;
mod compiler;
mod emit;
mod frame;
mod places;
mod tables;
mod values;

pub use arguments::{ArgPlace, Arguments, Convention, call_conv_of, either_has, original_type};
pub use assembly::{Assembly, Bound, Choice, Meanings, choose};
pub use assembly_text::{AsmCall, AsmOperand, AsmText, AssemblyEmitter, unfit_modifier};
pub use calls::Calls;
pub use compiler::{Architecture, compiler};
pub use emit::{Emitter, Job, Walk, emit_blocks};
pub use frame::{Frame, FrameNeeds, PAGE_SIZE, place_slots};
pub use tables::{Constant, JumpTable, Tables, pseudo};
pub use values::{List, Values, is_general, is_near, memory_at, size_of};

/// Whether the intrinsic is about the frame, the thread or the processor, so that each target selects it and nothing expands it.
pub fn needs_selector(intrinsic: terrace_ir::Intrinsic) -> bool {
    use terrace_ir::Intrinsic::*;
    matches!(
        intrinsic,
        ThreadLocalAddress
            | EhTypeIdFor
            | ReturnAddress
            | FrameAddress
            | AddressOfReturnAddress
            | ThreadPointer
            | Prefetch
            | VaStart
            | StackSave
            | StackRestore
            | Trap
            | DebugTrap
            | UbsanTrap
            | ReadCycleCounter
            | EhUnwindInit
            | EhDwarfCfa
    )
}
