//! Replaces a switch that only picks constants with arithmetic or a look-up in a table.

use super::{is_only, jump_target};
use crate::debug_values::forget_before;
use crate::duplicate::add_edge_like;
use crate::edit;
use crate::unit::Unit;
use terrace_ir::*;
use terrace_support::HashMap;

const MIN_CASES: usize = 3;
/// A table may have this many entries for each case, and a few more.
const MAX_SPREAD: (u64, u64) = (3, 8);

/// The results of a switch, for each value from `first` on.
struct Choice {
    join: Block,
    first: i64,
    /// For each phi of `join`, its value for each index.
    columns: Vec<(Inst, Vec<Value>)>,
}

pub fn switches_to_tables(unit: &mut Unit<'_>) -> bool {
    let (module, function) = (unit.module, &mut *unit.function);
    let mut changed = false;
    for block in function
        .blocks()
        .filter(|&block| function.opcode(function.terminator(block)) == Opcode::Switch)
        .collect::<Vec<_>>()
    {
        if function.attrs(module, AttrPlace::Function).text(module, "no-jump-tables") != Some(b"true")
            && let Some(choice) = analyze(module, function, block)
        {
            replace_switch(module, function, block, choice);
            changed = true;
        }
    }
    changed
}

fn analyze(module: &Module, function: &Function, block: Block) -> Option<Choice> {
    let switch = function.terminator(block);
    // The block that an edge arrives at, and the one that it arrives from.
    let arrival = |target: Block| {
        jump_target(function, target)
            .filter(|_| is_only(function, target, Opcode::Br))
            .map_or((target, block), |join| (join, target))
    };
    let (join, _) = arrival(function.pairs(switch).next()?.1);
    let numbers: Vec<i64> = function
        .pairs(switch)
        .map(|(case, target)| module.as_i64(case).filter(|_| arrival(target).0 == join))
        .collect::<Option<_>>()?;
    let (first, last) = (*numbers.iter().min()?, *numbers.iter().max()?);
    let count = last
        .abs_diff(first)
        .checked_add(1)
        .filter(|&count| numbers.len() >= MIN_CASES && count <= MAX_SPREAD.0 * numbers.len() as u64 + MAX_SPREAD.1)?;
    let width = function.type_of(module, function.operand(switch, 0)).width();
    (width <= 64 && count <= low_mask(width)).then_some(())?;
    let default = function.operand(switch, 1).as_block()?;
    let has_no_holes = count == numbers.len() as u64 || is_only(function, default, Opcode::Unreachable);
    // The holes go through the look-up too, so the default must lead to the same place.
    (has_no_holes || arrival(default).0 == join).then_some(())?;
    let column = |phi: Inst| {
        let values: HashMap<Block, Value> = function.pairs(phi).map(|(value, from)| (from, value)).collect();
        let is_storable = |value: &Value| {
            module.as_bits(*value).is_some()
                || module.is_zero(*value)
                || module.split_offset(*value).0.as_global().is_some_and(|id| module.global(id).thread_local.is_none())
        };
        let result = |target: Block| {
            values.get(&arrival(target).1).copied().filter(|_| arrival(target).0 == join).filter(is_storable)
        };
        let filler = if has_no_holes { result(function.pairs(switch).next()?.1) } else { result(default) }?;
        let mut column = vec![filler; count as usize];
        for (&number, (_, target)) in numbers.iter().zip(function.pairs(switch)) {
            column[number.abs_diff(first) as usize] = result(target)?;
        }
        Some((phi, column))
    };
    Some(Choice { join, first, columns: function.phis(join).map(column).collect::<Option<_>>()? })
}

fn replace_switch(module: &Module, function: &mut Function, block: Block, choice: Choice) {
    let (switch, lookup) = (function.terminator(block), function.add_block());
    let (subject, default) = (function.operand(switch, 0), function.operand(switch, 1).as_block().unwrap_or_default());
    let count =
        function.pairs(switch).filter_map(|(case, _)| module.as_i64(case)).max().unwrap_or(0).abs_diff(choice.first)
            + 1;
    let mut builder = Builder::before(module, function, switch);
    let index = builder.binary_int(Opcode::Add, subject, choice.first.wrapping_neg());
    let is_inside = builder.icmp_int(IntPredicate::Ult, index, count as i64);
    builder.position = Position::End(lookup);
    for (phi, column) in choice.columns {
        let value = look_up(&mut builder, index, &column, phi);
        builder.function.push_pair(phi, value, lookup);
    }
    builder.br(choice.join);
    let cases: Vec<_> =
        function.successors(block).filter(|&case| jump_target(function, case) == Some(choice.join)).collect();
    forget_before(module, function, &cases, choice.join);
    // The edge to the default keeps its entries under another name while the old edges are dropped.
    add_edge_like(function, default, Block(lookup.0 + 1), block);
    edit::drop_edges(function, block, None);
    function.rename_phi_edges(default, Block(lookup.0 + 1), block);
    function.rewrite(switch, Op::new(Opcode::CondBr, Type::VOID), &[is_inside, lookup.into(), default.into()]);
    edit::remove_attachment(module, function, switch, MdKind::PROF);
    if is_only(function, default, Opcode::Unreachable) {
        edit::jump_only_to(module, function, block, lookup);
    }
}

fn look_up(builder: &mut Builder<'_>, index: Value, column: &[Value], phi: Inst) -> Value {
    let (module, ty) = (builder.module, builder.function.ty(phi));
    if column.iter().all(|&value| value == column[0]) {
        return column[0];
    }
    if let Some(numbers) =
        column.iter().map(|&value| module.as_u64(value).filter(|_| ty.width() <= 64)).collect::<Option<Vec<_>>>()
    {
        let step = numbers[1].wrapping_sub(numbers[0]);
        if numbers.windows(2).all(|pair| pair[1].wrapping_sub(pair[0]).wrapping_sub(step) & low_mask(ty.width()) == 0) {
            let index = builder.resize(Opcode::ZExt, index, ty);
            let scaled = builder.binary_int(Opcode::Mul, index, step as i64);
            return builder.add(scaled, column[0]);
        }
        if numbers.len() as u32 * ty.width() <= 64 {
            let packed = numbers.iter().rev().fold(0, |bits, &number| bits << ty.width() | number);
            let index = builder.resize(Opcode::ZExt, index, Type::I64);
            let count = builder.binary_int(Opcode::Mul, index, ty.width().into());
            let shifted = builder.lshr(module.int(Type::I64, packed as i64), count);
            return builder.cast(Opcode::Trunc, shifted, ty);
        }
    }
    let (array, align) = (module.make_array(ty, column.len() as u64), module.abi_align(ty));
    let name = format!("switch.table.{}.{}", builder.function.id.0, builder.function.inst_capacity());
    let initializer = Some(module.aggregate(array, column));
    // A table of this name is left over if the module has been optimized before, so the name grows until it is new.
    let name = std::iter::successors(Some(name), |name| Some(format!("{name}_")))
        .find(|name| module.find_global(name.as_bytes()).is_none())
        .unwrap_or_default();
    let table = module.get_or_add_global(name.as_bytes(), |name| Global {
        linkage: Linkage::Private,
        unnamed_addr: UnnamedAddr::Global,
        align: Some(align),
        ..Global::new(
            name,
            array,
            GlobalKind::Variable(Variable { initializer, constant: true, ..Variable::default() }),
        )
    });
    let index = builder.resize(Opcode::ZExt, index, module.layout.index_int(Type::PTR));
    let offset = builder.binary_int(Opcode::Mul, index, module.alloc_size(ty) as i64);
    let address = builder.ptr_add(Flags::INBOUNDS | Flags::NUSW, table.into(), offset);
    builder.load(ty, address, align)
}
