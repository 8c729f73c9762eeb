//! The floating-point environment: the x87 control word or its whole state, and then `mxcsr`, laid out as in the C library.

use super::extensions::assembly;
use terrace_codegen::legalize::{Action, Legalizer};
use terrace_ir::*;

/// All exceptions masked, rounding to nearest.
const DEFAULT_CONTROL_WORD: i64 = 0x37F;
const DEFAULT_MXCSR: i64 = 0x1F80;
/// The exception flags, which are no part of the mode.
const MXCSR_FLAGS: i64 = 0x3F;

/// `llvm.{get,set,reset}.{fpenv,fpmode}`
pub(super) fn lower_access(cx: &mut Legalizer, call: Inst, name: &[u8]) -> Option<Action> {
    let mut parts = str::from_utf8(name).ok()?.split('.').skip(1);
    let (verb, is_whole) =
        (parts.next()?, parts.next().filter(|&part| part == "fpenv" || part == "fpmode")? == "fpenv");
    let (ty, args): (_, Operands) = (cx.b.function.ty(call), cx.b.function.call_args(cx.module, call).collect());
    let (state, mode) = (Type::int(256), Type::I32);
    let slot = cx.b.stack_slot(state, Align(3));
    match (verb, &*args) {
        ("get", []) if is_whole && ty == state => {
            // Saving the x87 state masks its exceptions, so it is loaded again.
            assembly(cx, "fnstenv ($0); fldenv ($0); stmxcsr 28($0)", "r", Type::VOID, &[slot]);
            return Some(Action::Replace(cx.b.load(ty, slot, Align(3))));
        }
        ("set", &[saved]) if is_whole && cx.b.type_of(saved) == state => {
            cx.b.store(saved, slot, Align(3));
            assembly(cx, "fldenv ($0); ldmxcsr 28($0)", "r", Type::VOID, &[slot]);
        }
        ("reset", []) if is_whole => {
            cx.b.store(cx.int(Type::I32, DEFAULT_MXCSR), slot, Align(3));
            assembly(cx, "fninit; ldmxcsr ($0)", "r", Type::VOID, &[slot]);
        }
        // A mode has the control word in its lower 16 bits, and `mxcsr` in the next.
        ("get", []) if !is_whole && ty.is_int() && ty.width() >= 32 => {
            assembly(cx, "fnstcw ($0); stmxcsr 2($0)", "r", Type::VOID, &[slot]);
            let both = cx.b.load(mode, slot, Align(2));
            return Some(Action::Replace(cx.b.cast(Opcode::ZExt, both, ty)));
        }
        ("set", &[saved]) if !is_whole && cx.b.type_of(saved).is_int() => {
            let both = cx.b.resize(Opcode::ZExt, saved, mode);
            let mxcsr = cx.b.binary_int(Opcode::LShr, both, 16);
            set_controls(cx, [(both, 0xFFFF), (mxcsr, 0xFFFF & !MXCSR_FLAGS)]);
        }
        ("reset", []) => set_controls(
            cx,
            [(cx.int(mode, DEFAULT_CONTROL_WORD), 0xFFFF), (cx.int(mode, DEFAULT_MXCSR), 0xFFFF & !MXCSR_FLAGS)],
        ),
        _ => return None,
    }
    Some(Action::Delete)
}

/// `llvm.set.rounding` counts: towards zero, to nearest, up, down. The processor counts: to nearest, down, up, towards zero.
pub(super) fn set_rounding(cx: &mut Legalizer, mode: Value) {
    let shift = cx.b.add(mode, mode);
    let own = cx.b.lshr(cx.int(Type::I32, 0b01_10_00_11), shift);
    let fields = [10, 13].map(|place| (cx.b.binary_int(Opcode::Shl, own, place), 3 << place));
    set_controls(cx, fields);
}

/// Takes the bits under a mask from a value, for the control word and for `mxcsr`.
fn set_controls(cx: &mut Legalizer, changes: [(Value, i64); 2]) {
    let slot = cx.b.stack_slot(Type::I64, Align(3));
    assembly(cx, "fnstcw ($0); stmxcsr 4($0)", "r", Type::VOID, &[slot]);
    for ((value, mask), offset) in changes.into_iter().zip([0, 4]) {
        let place = cx.b.offset(slot, offset);
        let old = cx.b.load(Type::I32, place, Align(2));
        let (kept, taken) = (cx.b.binary_int(Opcode::And, old, !mask), cx.b.binary_int(Opcode::And, value, mask));
        let new = cx.b.or(kept, taken);
        cx.b.store(new, place, Align(2));
    }
    assembly(cx, "fldcw ($0); ldmxcsr 4($0)", "r", Type::VOID, &[slot]);
}
