//! `memcmp` and `bcmp` of a few bytes, as loads and comparisons of words.

use terrace_ir::*;

/// The most bytes that are compared for equality without a call.
const MAX_EQUALITY_SIZE: u64 = 32;

pub(super) fn inline_memory_comparisons(module: &Module, function: &mut Function) {
    let size_of = |call: Inst| {
        let callee = function
            .direct_callee(call)
            .filter(|_| function.opcode(call) == Opcode::Call && function.operand_count(call) == 4)?;
        let size = module.as_u64(function.operand(call, 3)).filter(|size| (1..=MAX_EQUALITY_SIZE).contains(size))?;
        let is_library = matches!(module.global_name(callee), b"memcmp" | b"bcmp")
            && module.global(callee).is_declaration()
            && function.ty(call) == Type::I32
            && function.operands(call).take(3).all(|operand| function.type_of(module, operand) == Type::PTR)
            && !function.call_has_attr(module, call, AttrPlace::Function, Attr::NoBuiltin);
        is_library.then_some((call, size))
    };
    let calls: Vec<_> = function.all_insts().filter_map(size_of).collect();
    if calls.is_empty() {
        return;
    }
    let users = Users::new(function);
    for (call, size) in calls {
        let tests_for_zero = |&user: &Inst| {
            function.opcode(user) == Opcode::ICmp
                && function.op(user).int_predicate().is_equality()
                && module.is_zero(function.operand(user, 1))
        };
        let only_equality = users.of(call).iter().all(tests_for_zero);
        let [_, left, right] = function.operand_array(call);
        let mut b = Builder::before(module, function, call);
        if only_equality {
            let words = reduce(&mut b, [left, right], size);
            users
                .of(call)
                .iter()
                .for_each(|&test| function.rewrite(test, function.op(test).with_flags(Flags::empty()), &words));
            function.delete(call);
            continue;
        }
        let result = match size {
            1 | 2 | 4 | 8 => order(&mut b, [left, right], size),
            _ => continue,
        };
        function.replace(call, result);
    }
}

fn load_both(b: &mut Builder, pointers: [Value; 2], offset: u64, size: u64) -> [Value; 2] {
    pointers.map(|pointer| {
        let (pointer, ty) = (b.offset(pointer, offset), Type::int(8 * size as u32));
        let known = terrace_analysis::constant_memory(b.module, pointer);
        let known = known.and_then(|(stored, offset)| fold::load(b.module, stored, offset, ty));
        known.unwrap_or_else(|| b.load(ty, pointer, Align::ONE))
    })
}

/// Two words that are equal if the bytes are. The last word may overlap the one before.
fn reduce(b: &mut Builder, pointers: [Value; 2], size: u64) -> [Value; 2] {
    let word = 1 << size.ilog2().min(3);
    let [mut left, mut right] = load_both(b, pointers, 0, word);
    for index in 1..size.div_ceil(word) {
        let [next_left, next_right] = load_both(b, pointers, (index * word).min(size - word), word);
        let (earlier, next) = (b.xor(left, right), b.xor(next_left, next_right));
        (left, right) = (b.or(earlier, next), b.int_like(left, 0));
    }
    [left, right]
}

/// The first byte decides, so it must be the most significant.
fn order(b: &mut Builder, pointers: [Value; 2], size: u64) -> Value {
    let words = load_both(b, pointers, 0, size).map(|word| match size {
        1 => word,
        _ if b.module.layout.big_endian => word,
        _ => b.intrinsic(Intrinsic::Bswap, b.type_of(word), &[word]),
    });
    b.intrinsic(Intrinsic::UCmp, Type::I32, &words)
}
