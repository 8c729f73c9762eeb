//! The indexing maps and bodies that the names of `linalg` ops stand for.

use super::linalg::Structure;
use super::prelude::*;

/// The indices of each input and of the output. A zero point has none.
fn contraction(mnemonic: &str) -> Option<&'static str> {
    Some(match mnemonic {
        "dot" => "k,k,",
        "matvec" => "mk,k,m",
        "vecmat" => "k,kn,n",
        "matmul" => "mk,kn,mn",
        "quantized_matmul" => "mk,kn,,,mn",
        "batch_matvec" => "bmk,bk,bm",
        "batch_vecmat" => "bk,bkn,bn",
        "batch_matmul" => "bmk,bkn,bmn",
        "quantized_batch_matmul" => "bmk,bkn,,,bmn",
        "batch_reduce_matmul" => "bmk,bkn,mn",
        "mmt4d" => "mkxz,nkyz,mnxy",
        "batch_mmt4d" => "bmkxz,bnkyz,bmnxy",
        _ => return None,
    })
}

pub(super) fn maps(op: OpRef, inputs: &[Type], rank: usize) -> Result<Vec<AffineMap>, String> {
    let mnemonic = op.mnemonic();
    if let Some(indices) = contraction(mnemonic) {
        let loops: Vec<char> = "bmnkxyz".chars().filter(|&letter| indices.contains(letter)).collect();
        let dim = |letter| loops.iter().position(|&each| each == letter);
        return Ok(indices
            .split(',')
            .map(|operand| AffineMap::projection(loops.len(), operand.chars().filter_map(dim)))
            .collect());
    }
    if mnemonic.contains("conv_") || mnemonic.starts_with("pooling") {
        return window_maps(op);
    }
    ensure!(mnemonic != "contract", "needs `indexing_maps`");
    let input = |ty: &Type| {
        AffineMap::projection(rank, 0..if ty.shaped().is_none() || mnemonic.starts_with("fill") { 0 } else { rank })
    };
    Ok(inputs.iter().map(input).chain([AffineMap::identity(rank)]).collect())
}

/// Reads the layouts out of a name such as `conv_2d_nhwc_hwcf`. The loops are the output's dimensions, and then
/// those of the window and the channels that are summed.
fn window_maps(op: OpRef) -> Result<Vec<AffineMap>, String> {
    let is_spatial = |letter: &char| "dhw".contains(*letter);
    let words: Vec<&str> = op.mnemonic().split('_').collect();
    let (image, filter, output): (&str, String, String) = match words[..] {
        ["pooling", image, ..] => (image, image.chars().filter(is_spatial).collect(), image.into()),
        ["depthwise", _, _, image, filter, ..] => {
            (image, filter.into(), [image, if filter.ends_with('m') { "m" } else { "" }].concat())
        }
        [_, _, image, filter, ..] => (image, filter.into(), image.replace('c', "f")),
        _ => {
            let image = ["w", "hw", "dhw"][usize::from(words[1].as_bytes()[0] - b'1')];
            (image, image.into(), image.into())
        }
    };
    let spatial: Vec<char> = image.chars().filter(is_spatial).collect();
    let [strides, dilations] =
        ["strides", "dilations"].map(|name| op.attr(name).map_or(vec![1; spatial.len()], Attr::ints));
    ensure!(
        strides.len() == spatial.len() && dilations.len() == spatial.len(),
        "needs {} strides and dilations",
        spatial.len()
    );
    // A capital stands for a place in the window.
    let filter: Vec<char> =
        filter.chars().map(|letter| if is_spatial(&letter) { letter.to_ascii_uppercase() } else { letter }).collect();
    let loops: Vec<char> =
        output.chars().chain(filter.iter().copied().filter(|&letter| !output.contains(letter))).collect();
    let dim = |letter: char| AffineExpr::Dim(loops.iter().position(|&each| each == letter).unwrap_or(0));
    let in_image = |letter: char| match spatial.iter().position(|&each| each == letter) {
        Some(axis) => dim(letter).times(strides[axis]).plus(dim(letter.to_ascii_uppercase()).times(dilations[axis])),
        None => dim(letter),
    };
    let mut results: Vec<Vec<AffineExpr>> =
        vec![image.chars().map(in_image).collect(), filter.iter().copied().map(dim).collect()];
    results.resize(if op.mnemonic().ends_with("_q") { 4 } else { 2 }, Vec::new());
    results.push(output.chars().map(dim).collect());
    Ok(results.into_iter().map(|results| AffineMap { dims: loops.len(), symbols: 0, results }).collect())
}

/// A product's own maps may transpose and broadcast its operands, but not give them other loops.
pub(super) fn check_maps(op: OpRef, nest: &Structure) -> Check {
    if op.mnemonic() == "elementwise" {
        return require(
            nest.maps.last().is_some_and(|output| output.dims == output.results.len()),
            "needs a loop for each dimension of its output, and no more",
        );
    }
    if op.mnemonic().starts_with("batch_") {
        ensure!(
            nest.maps.iter().all(|map| map.position_of(0).is_none_or(|position| position == 0)),
            "needs the batch to be the first dimension"
        );
    }
    if op.mnemonic() == "contract" {
        return require(
            nest.maps.iter().all(|map| map.picked_dims().is_some()) && nest.reduces.contains(&true),
            "needs maps that pick loops, one of them a reduction",
        );
    }
    if op.has("indexing_maps") && contraction(op.mnemonic()).is_some() {
        for (position, (map, usual)) in nest.maps.iter().zip(maps(op, &[], 0)?).enumerate() {
            let fits = map.dims == usual.dims
                && map.picked_dims().is_some_and(|dims| dims.iter().all(|&dim| usual.position_of(dim).is_some()));
            ensure!(fits, "needs map {position} to pick among the loops of `{}`", Attr::of_map(usual));
        }
    }
    Ok(())
}

pub(super) fn add_body(p: &mut Parser, state: &mut State) -> Result<()> {
    let types = [state.types("inputs"), state.types("outputs")].concat();
    let types: Vec<Type> = types.into_iter().map(|ty| if ty.is_vector() { ty } else { ty.element() }).collect();
    let block = p.module.add_block(&types);
    let args = p.module.blocks[block].args.clone();
    let name = state
        .attr("kind")
        .filter(|_| state.def.name == "linalg.elementwise")
        .map_or(&state.def.name["linalg.".len()..], Attr::text);
    let is_unsigned =
        name.ends_with("_unsigned") || state.attr("cast").is_some_and(|cast| cast.text() == "cast_unsigned");
    let mut builder = Builder::new(&mut p.module, block, state.offset as u32);
    let Some(result) = body(&mut builder, name, is_unsigned, &args).filter(|_| state.count("outputs") == 1) else {
        return p
            .error_at(state.offset, format!("`{}` cannot work on elements of the types {types:?}", state.def.name));
    };
    builder.effect("linalg.yield", &[result]);
    state.regions.push(p.module.add_region(&[block]));
    if state.def.name == "linalg.elementwise" && state.attr("indexing_maps").is_none() {
        state.set(
            "indexing_maps",
            Attr::array(vec![Attr::of_map(AffineMap::identity(state.ty("outputs").rank())); args.len()]),
        );
    }
    Ok(())
}

fn body(builder: &mut Builder, name: &str, is_unsigned: bool, args: &[Value]) -> Option<Value> {
    let (&out, inputs) = args.split_last()?;
    let ty = builder.ty(out);
    let converted = |builder: &mut Builder, value| cast(builder, value, ty, is_unsigned);
    let is_quantized = name.ends_with("_q") || name.starts_with("quantized");
    let is_product = name.contains("conv_") || name == "contract" || contraction(name).is_some();
    match (name, inputs) {
        ("transpose" | "broadcast", &[value]) => Some(value),
        ("copy" | "fill", &[value]) => converted(builder, value),
        ("select", &[_, then, _]) => Some(builder.value("arith.select", inputs, builder.ty(then))),
        ("fill_rng_2d", &[low, high, seed]) => {
            random(builder, [low, high, seed]).and_then(|value| converted(builder, value))
        }
        (_, &[value, _]) if name.starts_with("pooling") => {
            let value = converted(builder, value)?;
            binary(builder, name.splitn(3, '_').nth(2)?.replace("sum", "add").as_str(), out, value)
        }
        _ if is_product && inputs.len() == if is_quantized { 4 } else { 2 } => {
            let mut factor = |position: usize| {
                let value = converted(builder, inputs[position])?;
                let Some(&zero_point) = inputs.get(position + 2) else { return Some(value) };
                converted(builder, zero_point).and_then(|zero_point| binary(builder, "sub", value, zero_point))
            };
            let (left, right) = (factor(0)?, factor(1)?);
            binary(builder, "mul", left, right).and_then(|product| binary(builder, "add", out, product))
        }
        (_, &[left, right]) if !is_product => binary(builder, name, left, right),
        (_, &[value]) if builder.ty(value).is_float() => Some(match name {
            "abs" => builder.apply("math.absf", inputs),
            "negf" => builder.apply("arith.negf", inputs),
            "square" => builder.apply("arith.mulf", &[value, value]),
            "reciprocal" => {
                let one = builder.number(1.0, builder.ty(value));
                builder.apply("arith.divf", &[one, value])
            }
            "ceil" | "erf" | "exp" | "floor" | "log" | "round" | "rsqrt" | "sqrt" | "tanh" => {
                builder.apply(&format!("math.{name}"), inputs)
            }
            _ => return None,
        }),
        _ => None,
    }
}

/// One of `linalg`'s functions of two numbers, by the op that suits their type.
pub fn binary(builder: &mut Builder, function: &str, left: Value, right: Value) -> Option<Value> {
    let [complex, float, boolean, int] = match function {
        "add" => ["complex.add", "arith.addf", "arith.ori", "arith.addi"],
        "sub" => ["complex.sub", "arith.subf", "", "arith.subi"],
        "mul" => ["complex.mul", "arith.mulf", "arith.andi", "arith.muli"],
        "div" => ["complex.div", "arith.divf", "", "arith.divsi"],
        "div_unsigned" => ["", "", "", "arith.divui"],
        "max" | "max_signed" => ["", "arith.maximumf", "arith.maxsi", "arith.maxsi"],
        "min" | "min_signed" => ["", "arith.minimumf", "arith.minsi", "arith.minsi"],
        "max_unsigned" => ["", "arith.maximumf", "arith.maxui", "arith.maxui"],
        "min_unsigned" => ["", "arith.minimumf", "arith.minui", "arith.minui"],
        "powf" => ["", "math.powf", "", ""],
        _ => return None,
    };
    let ty = builder.ty(left);
    let name = [(ty.is_complex(), complex), (ty.is_float(), float), (ty == Type::I1, boolean), (true, int)]
        .into_iter()
        .find(|case| case.0)?
        .1;
    (!name.is_empty()).then(|| builder.value(name, &[left, right], ty))
}

pub fn cast(builder: &mut Builder, value: Value, to: Type, is_unsigned: bool) -> Option<Value> {
    let from = builder.ty(value);
    let by_sign = |signed, unsigned| if is_unsigned { unsigned } else { signed };
    let widens = from.width() < to.width();
    let name = match (from.is_float(), to.is_float()) {
        _ if from == to => return Some(value),
        _ if !from.is_number() || !to.is_number() => return None,
        (false, false) if from == Type::INDEX || to == Type::INDEX => "arith.index_cast",
        (false, false) if widens => by_sign("arith.extsi", "arith.extui"),
        (false, false) => "arith.trunci",
        (false, true) => by_sign("arith.sitofp", "arith.uitofp"),
        (true, false) => by_sign("arith.fptosi", "arith.fptoui"),
        (true, true) if widens => "arith.extf",
        (true, true) => "arith.truncf",
    };
    Some(builder.value(name, &[value], to))
}

/// Two steps of a linear congruential generator, one for each index, scaled to lie between `low` and `high`.
fn random(builder: &mut Builder, [low, high, seed]: [Value; 3]) -> Option<Value> {
    let constant = |builder: &mut Builder, value, ty| {
        let wide = builder.constant(Attr::int(value, Type::I64));
        cast(builder, wide, ty, false)
    };
    let shift = constant(builder, i32::MAX.into(), Type::F64)?;
    let [column, row] = [1, 0].map(|dim| {
        let index = builder.value_with("linalg.index", &[], Type::INDEX, &[("dim", Attr::int(dim, Type::I64))]);
        builder.value("arith.index_cast", &[index], Type::I32)
    });
    let mut state = seed;
    for index in [row, column] {
        state = binary(builder, "add", index, state)?;
        for (function, operand) in [("mul", 1_103_515_245), ("add", 12_345)] {
            let operand = constant(builder, operand, Type::I32)?;
            state = binary(builder, function, state, operand)?;
        }
    }
    let signed = cast(builder, state, Type::F64, false)?;
    let (positive, range) = (binary(builder, "add", shift, signed)?, binary(builder, "sub", high, low)?);
    let unit = builder.number(2.3283064e-10, Type::F64);
    let scale = binary(builder, "mul", range, unit)?;
    binary(builder, "mul", positive, scale).and_then(|scaled| binary(builder, "add", scaled, low))
}
