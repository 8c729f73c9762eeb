//! `setjmp` and `longjmp` by exceptions, with the run-time interface of wasi-libc's `libsetjmp`.
//!
//! `longjmp` throws. A function that calls `setjmp` runs inside one `try`, whose handler asks the library which of its
//! calls filled the buffer, and starts again at the block after that one. A value that outlives its block has
//! a local to itself.

use crate::code::{Code, LATE_INDEX, Target, place};
use crate::features::Features;
use terrace_ir::*;
use wasm_encoder::{BlockType, Instruction};

/// Where a function's state holds what `setjmp` gives.
const RESULT_OFFSET: u64 = 4;

pub struct Landing {
    /// An `alloca` whose address tells this run of the function from others.
    pub state: Inst,
    /// The block after each `setjmp`. They are labelled from 1.
    pub points: Vec<Block>,
    pub test: GlobalId,
}

/// Without exceptions, both stay calls of whatever has their names.
pub fn lower(module: &Module, function: &mut Function, features: Features) -> Option<Landing> {
    features.contains(Features::EXCEPTIONS).then_some(())?;
    let calls_to = |function: &Function, names: [&[u8]; 2], arity: usize| -> Vec<Inst> {
        let is_named = |callee| names.contains(&module.global_name(callee)) && module.global(callee).is_declaration();
        let is_wanted = |&call: &Inst| {
            function.direct_callee(call).is_some_and(is_named) && function.call_args(module, call).len() == arity
        };
        function.all_insts().filter(is_wanted).collect()
    };
    for call in calls_to(function, [b"longjmp", b"_longjmp"], 2) {
        let thrower = module
            .declare_function("__wasm_longjmp", module.make_function_type(Type::VOID, &[Type::PTR, Type::I32], false));
        function.set_operand(call, 0, thrower.into());
    }
    let calls = calls_to(function, [b"setjmp", b"_setjmp"], 1);
    calls.first()?;

    let objects: Vec<Inst> =
        function.insts(Function::ENTRY).filter(|&inst| terrace_analysis::is_static_alloca(function, inst)).collect();
    let start = function.split_block(function.first_inst(Function::ENTRY)?);
    objects.into_iter().for_each(|object| function.move_to(object, Position::End(Function::ENTRY)));
    let mut b = Builder::at(module, function, Position::End(Function::ENTRY));
    b.br(start);
    let state = b.stack_slot(Type::I64, Align(2));
    let mut points = Vec::new();
    for (call, label) in calls.into_iter().zip(1..) {
        crate::calls::remove_unwinding(b.function, call);
        let (before, buffer) = (b.function.block_of(call), b.function.operand(call, 1));
        let after = b.function.split_block(call);
        b.position = Position::End(before);
        let (stack, result) = (b.intrinsic(Intrinsic::StackSave, Type::PTR, &[]), b.offset(state, RESULT_OFFSET));
        b.call_library("__wasm_setjmp", Type::VOID, &[buffer, module.int(Type::I32, label), state]);
        b.store(module.zero(Type::I32), result, Align(2));
        b.br(after);
        b.move_before(call);
        b.intrinsic(Intrinsic::StackRestore, Type::VOID, &[stack]);
        match b.function.ty(call) {
            Type::VOID => b.function.delete(call),
            ty => {
                let value = b.load(ty, result, Align(2));
                b.function.replace(call, value);
            }
        }
        points.push(after);
    }
    let test =
        module.declare_function("__wasm_setjmp_test", module.make_function_type(Type::I32, &[Type::PTR; 2], false));
    Some(Landing { state: state.as_inst()?, points, test })
}

/// The handler of a `try` that is directly in a `loop`. What is thrown points to the buffer's address and the value.
pub fn write_handler(code: &mut Code, test: Target, [state, label, thrown]: [u32; 3]) {
    use Instruction::*;
    let word = |offset| place(offset, Align(2));
    code.push_late(&Catch(LATE_INDEX), Target::LongjmpTag);
    code.extend(&[LocalTee(thrown), I32Load(word(0)), LocalGet(state)]);
    code.push_late(&Call(LATE_INDEX), test);
    code.extend(&[LocalTee(label), If(BlockType::Empty)]);
    code.extend(&[LocalGet(state), LocalGet(thrown), I32Load(word(4)), I32Store(word(RESULT_OFFSET)), Br(2), End]);
    code.push(&Rethrow(0));
}
