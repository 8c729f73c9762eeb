//! Folders and rewrites for ops on shapes, masks and loops, where they do nothing or undo another.

use super::folds::{filled, uniform};
use super::prelude::*;

/// Larger masks and counters stay as ops.
const MAX_LANES: i64 = 1 << 12;

fn maker<'a>(op: OpRef<'a>, value: Value, name: &str) -> Option<OpRef<'a>> {
    op.module.definition(value).filter(|maker| maker.name() == name)
}

fn constants(module: &Module, entries: Vec<Mixed>) -> Option<Vec<i64>> {
    let number = |entry| match entry {
        Mixed::Static(constant) => Some(constant),
        Mixed::Dynamic(value) => module.constant_int(value),
    };
    entries.into_iter().map(number).collect()
}

fn constant_group(op: OpRef, name: &str) -> Option<Vec<i64>> {
    op.group(name).iter().map(|&value| op.module.constant_int(value)).collect()
}

/// The first operand, if nothing else can have gone into a result of its static type.
pub fn whole_operand(op: OpRef) -> Option<Folded> {
    let is_idle = match op.mnemonic() {
        "pad" => {
            !op.has("nofold") && [op.ints("static_low"), op.ints("static_high")].concat().iter().all(|&size| size == 0)
        }
        "concat" => op.operands().len() == 1,
        "transpose" => op.map("permutation").is_identity(),
        _ => op.result_type().is_static(),
    };
    is_idle.then(|| Folded::Value(op.operands()[0]))
}

pub fn splat(op: OpRef) -> Option<Folded> {
    let ty = Some(op.result_type()).filter(|ty| ty.count() != DYNAMIC)?;
    filled(ty, op.module.constant(op.operands()[0]).filter(|attr| attr.bits().is_some())?)
}

/// An insertion of what was just there, or of the whole.
pub fn insert(op: OpRef) -> Option<Folded> {
    let (value, dest) = (op.operands()[0], op.operand("dest"));
    let is_same_place = |read: &OpRef| {
        read.operands()[0] == dest
            && read.operands()[1..] == op.operands()[2..]
            && read.attr("static_position") == op.attr("static_position")
    };
    let extraction = maker(op, value, &op.name().replace("insert", "extract")).filter(is_same_place);
    Some(Folded::Value(if extraction.is_some() { dest } else { value }))
}

pub fn shuffle(op: OpRef) -> Option<Folded> {
    let (mask, first) = (op.ints("mask"), *op.operand_type(0).shape().first()?);
    let side = [0, first].into_iter().position(|start| mask.iter().copied().eq(start..start + mask.len() as i64))?;
    Some(Folded::Value(op.operands()[side]))
}

/// `vector.step`, and masks whose sizes are known.
pub fn lanes(op: OpRef) -> Option<Folded> {
    let ty = Some(op.result_type())
        .filter(|ty| !ty.is_scalable() && (1..=MAX_LANES).contains(&ty.count()) && ty.rank() > 0)?;
    let limits = [op.ints("mask_dim_sizes"), constant_group(op, "operands")?].concat();
    let lane = |number: i64| {
        let mut rest = number;
        let is_set = ty.shape().iter().zip(&limits).rev().all(|(size, &limit)| {
            let index = rest % size;
            rest /= size;
            index < limit
        });
        Attr::int(if limits.is_empty() { number } else { is_set.into() }, ty.element()).bits().cloned()
    };
    Some(Folded::Constant(Attr::dense_of(ty, (0..ty.count()).filter_map(lane))))
}

/// `to_elements` of `from_elements`, and `deinterleave` of `interleave`.
pub fn taken_apart(builder: &mut Builder, id: Op) -> Option<Vec<Value>> {
    let op = builder.module.op(id);
    let whole = maker(
        op,
        op.operands()[0],
        if op.mnemonic() == "to_elements" { "vector.from_elements" } else { "vector.interleave" },
    )?;
    (whole.operand_types() == op.result_types()).then(|| whole.operands().to_vec())
}

/// An access with a mask that has no lane.
pub fn masked_off(builder: &mut Builder, id: Op) -> Option<Vec<Value>> {
    let op = builder.module.op(id);
    let kept = op.result_types().into_iter().map(|ty| op.operand(if ty.is_vector() { "value" } else { "base" }));
    (uniform(op.module, op.operand("mask"))?.as_int() == Some(0)).then(|| kept.collect())
}

/// A sum with a carry, or a wide product, with zero.
pub fn extended(builder: &mut Builder, id: Op) -> Option<Vec<Value>> {
    let op = builder.module.op(id);
    let (&[left, right], carry) = (op.operands(), op.result_types()[1]) else { return None };
    uniform(op.module, right).filter(|attr| attr.as_int() == Some(0))?;
    if op.mnemonic() != "addui_extended" {
        return Some(vec![right; 2]);
    }
    let Folded::Constant(none) = filled(carry, Attr::bool(false))? else { return None };
    Some(vec![left, builder.constant(none)])
}

pub fn linearize(op: OpRef) -> Option<Folded> {
    if let [only] = op.group("indices") {
        return Some(Folded::Value(*only));
    }
    let (indices, basis) = (constant_group(op, "indices")?, constants(op.module, op.mixed("basis", "static_basis"))?);
    let mut inner = indices.get(1..)?.iter().zip(basis.get((basis.len() + 1).checked_sub(indices.len())?..)?);
    let total = inner.try_fold(indices[0], |total, (&index, &size)| total.checked_mul(size)?.checked_add(index))?;
    Some(Folded::Constant(Attr::int(total, Type::INDEX)))
}

pub fn delinearize(builder: &mut Builder, id: Op) -> Option<Vec<Value>> {
    let op = builder.module.op(id);
    let (mut rest, mut indices) = (op.module.constant_int(op.operand("linear"))?, Vec::new());
    for size in constants(op.module, op.mixed("basis", "static_basis"))?
        .into_iter()
        .rev()
        .take(op.results().len().checked_sub(1)?)
    {
        indices.push(AffineOp::Mod.apply(rest, size)?);
        rest = AffineOp::FloorDiv.apply(rest, size)?;
    }
    Some(indices.into_iter().chain([rest]).rev().map(|index| builder.index(index)).collect())
}

/// An `affine.for` that runs never or once.
pub fn affine_for(builder: &mut Builder, id: Op) -> Option<Vec<Value>> {
    let op = builder.module.op(id);
    let bounds = |map, operands| op.map(map).evaluate(&constant_group(op, operands)?);
    let (lower, upper) =
        (bounds("lowerBoundMap", "lower")?.into_iter().max()?, bounds("upperBoundMap", "upper")?.into_iter().min()?);
    let (inits, body) = (op.group("inits").to_vec(), op.blocks(0)[0]);
    if upper <= lower {
        return Some(inits);
    }
    (upper.checked_sub(lower)? <= op.int("step")).then(|| {
        let args = [vec![builder.index(lower)], inits].concat();
        builder.inline(body, &args)
    })
}

pub fn affine_if(builder: &mut Builder, id: Op) -> Option<Vec<Value>> {
    let op = builder.module.op(id);
    let AttrKind::Set(map, equalities) = op.attr("condition")?.kind() else { return None };
    let values = map.evaluate(&constant_group(op, "operands")?)?;
    let holds = values
        .into_iter()
        .zip(equalities)
        .all(|(value, &is_equality)| if is_equality { value == 0 } else { value >= 0 });
    let taken = op.blocks(usize::from(!holds)).first().copied();
    Some(taken.map_or(Vec::new(), |block| builder.inline(block, &[])))
}

/// An `scf.parallel` or `scf.forall` with an empty range.
pub fn empty_parallel(builder: &mut Builder, id: Op) -> Option<Vec<Value>> {
    let op = builder.module.op(id);
    let [lower, upper] = [("lower", "staticLowerBound"), ("upper", "staticUpperBound")].map(|(group, attr)| {
        if op.mnemonic() == "forall" { constants(op.module, op.mixed(group, attr)) } else { constant_group(op, group) }
    });
    lower?
        .into_iter()
        .zip(upper?)
        .any(|(lower, upper)| upper <= lower)
        .then(|| [op.group("inits"), op.group("outputs")].concat())
}

/// An `scf.while` that never goes round.
pub fn single_while(builder: &mut Builder, id: Op) -> Option<Vec<Value>> {
    let op = builder.module.op(id);
    let (before, inits) = (op.blocks(0)[0], op.operands().to_vec());
    (op.module.constant_int(op.yielded(0)[0])? == 0).then(|| builder.inline(before, &inits).split_off(1))
}
