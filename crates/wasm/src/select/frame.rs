//! The stack in linear memory, which holds what has an address. The global `__stack_pointer` is its lowest byte in use.

use super::{Clean, Held, Selector};
use crate::code::{LATE_INDEX, Target};
use crate::graph::{Node, Role};
use crate::types::Kind;
use terrace_analysis::is_static_alloca;
use terrace_codegen::stack_objects::assign_slots;
use terrace_ir::{Block, Function, Inst, Intrinsic, Opcode};
use terrace_support::{Diagnostic, IdVec, Result};
use wasm_encoder::Instruction::{GlobalGet, GlobalSet, I32Add, I32And, I32Const, I32Sub};

const STACK_ALIGN: i32 = 16;

#[derive(Default)]
pub(super) struct Frame {
    /// The frame's address, if anything needs it.
    pub start: Node,
    size: i32,
    /// Whether the stack pointer changes. Nothing interrupts a function, so one without calls leaves it alone.
    moves_pointer: bool,
}

impl Selector<'_> {
    pub(super) fn stack_pointer(&mut self) -> Node {
        let code = self.encode_late(&GlobalGet(LATE_INDEX), Target::StackPointer);
        self.add(Role::Read, Some(Kind::I32), &[], code)
    }

    pub(super) fn set_stack_pointer(&mut self, value: Node) -> Node {
        let code = self.encode_late(&GlobalSet(LATE_INDEX), Target::StackPointer);
        self.add(Role::Write, None, &[value], code)
    }

    pub(super) fn open_frame(&mut self, order: &[Block]) -> Result<()> {
        let function = self.function;
        let mut slots = IdVec::new();
        let shares = self.setup.optimize && self.setup.landing.is_none();
        let assigned = assign_slots(self.module, function, if shares { order } else { &[] }, &mut slots);
        // Small objects go first, where offsets are short, but a stack protector's word must be above all others.
        let mut by_size: Vec<_> = slots.ids().collect();
        by_size
            .sort_by_key(|&slot| (self.setup.canary.is_some_and(|canary| assigned[canary] == slot), slots[slot].size));
        let (mut offsets, mut size) = (IdVec::filled(0, slots.len()), 0u64);
        for slot in by_size {
            let start = size.next_multiple_of(slots[slot].align.into());
            (offsets[slot], size) = (start as i32, start.saturating_add(slots[slot].size));
            if size > 1 << 30 {
                return Err(Diagnostic::unsupported("a stack frame of more than 1 GiB in WebAssembly"));
            }
        }
        for object in function
            .insts(Function::ENTRY)
            .filter(|&inst| is_static_alloca(function, inst) && function.use_count(inst) > 0)
        {
            self.values[object] = Held::InFrame(offsets[assigned[object]]);
        }
        let (mut has_calls, mut is_dynamic) = (false, false);
        for inst in function.all_insts() {
            match function.opcode(inst) {
                Opcode::Call => has_calls = true,
                Opcode::Alloca => is_dynamic |= !is_static_alloca(function, inst),
                _ => {
                    is_dynamic |= matches!(
                        function.intrinsic(inst),
                        Some(Intrinsic::StackSave | Intrinsic::StackRestore | Intrinsic::FrameAddress)
                    )
                }
            }
        }
        let size = (size as u32).next_multiple_of(STACK_ALIGN as u32) as i32;
        let mut start = self.stack_pointer();
        if size > 0 {
            start = self.pure(Kind::I32, &[start], &[I32Const(size), I32Sub]);
        }
        self.frame = Frame { start, size, moves_pointer: is_dynamic || has_calls && size > 0 };
        if size > 0 && self.frame.moves_pointer {
            self.set_stack_pointer(start);
        }
        Ok(())
    }

    /// A node without a value that gives the frame back, if that takes any code.
    pub(super) fn close_frame(&mut self) -> Option<Node> {
        let end = self.frame.moves_pointer.then(|| self.frame_address(self.frame.size))?;
        Some(self.set_stack_pointer(end))
    }

    pub(super) fn frame_address(&mut self, offset: i32) -> Node {
        if offset == 0 {
            self.frame.start
        } else {
            self.pure(Kind::I32, &[self.frame.start], &[I32Const(offset), I32Add])
        }
    }

    pub(super) fn allocate(&mut self, alloca: Inst) -> Held {
        if is_static_alloca(self.function, alloca) {
            return self.values[alloca];
        }
        let args = [self.stack_pointer(), self.value(self.function.operand(alloca, 0))];
        let object = self.pure(Kind::I32, &args, &[I32Sub, I32Const(-STACK_ALIGN), I32And]);
        self.set_stack_pointer(object);
        Held::Node(object, Clean::empty())
    }
}
