//! The generic intrinsics that have no opcode. Most come down to those that have one.

use crate::calls::Argument;
use crate::operations::lanewise;
use crate::{Datum, Interpreter, Run, unsupported};
use terrace_ir::*;
use terrace_support::WideInt;

impl Interpreter<'_> {
    /// `name` lacks the `llvm.`. The verifier has checked the signatures of those that it knows.
    pub(crate) fn named_intrinsic(&mut self, name: &[u8], ty: Type, args: &[Argument]) -> Run<Datum> {
        let stem = String::from_utf8_lossy(intrinsic_stem(name));
        let stem = stem.strip_prefix("experimental.").unwrap_or(&stem);
        let (values, types): (Vec<_>, Vec<_>) =
            args.iter().filter(|arg| arg.ty != Type::METADATA).map(|arg| (arg.value.clone(), arg.ty)).unzip();
        let result = match stem.split_once('.') {
            // The rounding mode is taken to be the default.
            Some(("constrained", operation)) => self.by_keyword(
                operation.strip_suffix('s').filter(|rest| *rest == "fcmp").unwrap_or(operation),
                ty,
                &values,
                &types,
            )?,
            Some(("vp", operation)) => self.predicated(operation, ty, &values, &types)?,
            Some(("vector", operation)) => self.rearrange(operation, ty, &values)?,
            Some(("matrix", operation)) => self.matrix(operation, ty, &values, &types)?,
            Some((operation, "fix" | "fix.sat")) => Some(fixed_point(operation, stem.ends_with("sat"), ty, &values)?),
            _ => self.other_named(stem, ty, &values, &types)?,
        };
        result.map_or_else(|| unsupported(format!("`llvm.{}`", name.escape_ascii())), Ok)
    }

    /// The instruction or intrinsic with this name. A comparison has its predicate in the current call.
    fn by_keyword(&mut self, keyword: &str, ty: Type, values: &[Datum], types: &[Type]) -> Run<Option<Datum>> {
        let (module, frame) = (self.module, self.frame());
        let text = frame
            .code
            .function
            .operands(frame.current)
            .find_map(|operand| module.md_string(operand.as_metadata()?))
            .unwrap_or_default();
        let is_pure = |opcode: &Opcode| {
            opcode.is_binary()
                || opcode.is_cast()
                || matches!(opcode, Opcode::FNeg | Opcode::Select | Opcode::ICmp | Opcode::FCmp)
        };
        let opcode = Opcode::ALL
            .iter()
            .copied()
            .filter(is_pure)
            .find(|opcode| opcode.keyword() == keyword && (keyword != "trunc" || ty.scalar().is_int()));
        let predicate = match opcode {
            Some(Opcode::ICmp) => IntPredicate::from_keyword(text).map(|predicate| predicate as u8),
            Some(Opcode::FCmp) => FloatPredicate::from_keyword(text).map(|predicate| predicate as u8),
            _ => None,
        };
        let op = opcode.map(|opcode| Op::new(opcode, ty).with_aux(predicate.unwrap_or(0)));
        match (op, Intrinsic::from_keyword(keyword.as_bytes())) {
            (Some(op), _) if check_operation(module, op, &[], types).is_ok() => {
                self.operate(op, values, types).map(Some)
            }
            (None, Some(intrinsic)) if check_intrinsic(module, intrinsic, ty, types).is_ok() => {
                self.intrinsic(intrinsic, Op::new_intrinsic(intrinsic, ty), values, types).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// An operation on the lanes that a mask has on and that come before a length. The others are poison.
    fn predicated(&mut self, operation: &str, ty: Type, values: &[Datum], types: &[Type]) -> Run<Option<Datum>> {
        let [operands @ .., mask, length] = values else { return Ok(None) };
        let (length, types) = (length.number("the length")? as usize, &types[..operands.len()]);
        if let ("select" | "merge", [condition, then]) = (operation, operands) {
            let chosen =
                self.operate(Op::new(Opcode::Select, ty), &[condition.clone(), then.clone(), mask.clone()], types)?;
            let past = |index| if operation == "merge" { mask.lane(index).clone() } else { Datum::Poison };
            return Ok(Some(vector(ty, |index| if index < length { chosen.lane(index).clone() } else { past(index) })));
        }
        let is_on: Vec<_> =
            (0..mask.lanes().len()).map(|index| index < length && *mask.lane(index) == Datum::int(1, 1)).collect();
        let mask = Datum::Aggregate(is_on.iter().map(|&on| Datum::int(1, on.into())).collect());
        let on_lanes = || (0..is_on.len()).filter(|&index| is_on[index]);
        let masked = Intrinsic::from_keyword(format!("masked.{operation}").as_bytes())
            .filter(|_| operands.len() == 1 + usize::from(ty.is_void()));
        if let Some(masked) = masked {
            let args: Vec<_> = operands
                .iter()
                .cloned()
                .chain([mask])
                .chain((!ty.is_void()).then(|| vector(ty, |_| Datum::Poison)))
                .collect();
            return self.intrinsic(masked, Op::new_intrinsic(masked, ty), &args, types).map(Some);
        }
        let reduction =
            Intrinsic::from_keyword(format!("vector.{operation}").as_bytes()).and_then(|each| each.reduction_step(ty));
        if let (Some(step), [start, lanes]) = (reduction, operands) {
            return on_lanes()
                .try_fold(start.clone(), |total, index| self.scalar(step, ty, &[total, lanes.lane(index).clone()]))
                .map(Some);
        }
        let (mut result, types) =
            (vec![Datum::Poison; is_on.len()], types.iter().map(|ty| ty.scalar()).collect::<Vec<_>>());
        for index in on_lanes() {
            let lanes: Vec<_> = operands.iter().map(|operand| operand.lane(index).clone()).collect();
            let lane = match (operation, operands) {
                ("reverse", [source]) => source.lanes().get(length - 1 - index).cloned(),
                _ => self.by_keyword(
                    if operation == "roundtozero" { "trunc" } else { operation },
                    ty.scalar(),
                    &lanes,
                    &types,
                )?,
            };
            let Some(lane) = lane else { return Ok(None) };
            result[index] = lane;
        }
        Ok(Some(Datum::Aggregate(result)))
    }

    fn rearrange(&mut self, operation: &str, ty: Type, values: &[Datum]) -> Run<Option<Datum>> {
        let (count, at) = (ty.lanes() as usize, |source: &Datum, index: usize| {
            source.lanes().get(index).cloned().unwrap_or(Datum::Poison)
        });
        let number = |value: &Datum| value.defined("the index").map(|bits| bits.to_i64().unwrap_or(0));
        let is_on = |mask: &Datum, index| at(mask, index) == Datum::int(1, 1);
        Ok(Some(match (operation.trim_end_matches(char::is_numeric), values) {
            ("reverse", [source]) => vector(ty, |index| at(source, count - 1 - index)),
            ("extract", [source, start]) => {
                number(start).map(|start| vector(ty, |index| at(source, start as usize + index)))?
            }
            ("insert", [whole, part, start]) => number(start).map(|start| {
                vector(ty, |index| {
                    part.lanes().get(index.wrapping_sub(start as usize)).unwrap_or(whole.lane(index)).clone()
                })
            })?,
            (name @ ("splice" | "splice.left" | "splice.right"), [left, right, offset]) => {
                let offset = number(offset)?;
                let start = if name == "splice.right" {
                    count as i64 - offset
                } else if offset < 0 {
                    count as i64 + offset
                } else {
                    offset
                } as usize;
                vector(ty, |index| {
                    left.lanes().get(start + index).cloned().unwrap_or_else(|| at(right, start + index - count))
                })
            }
            ("interleave", [_, ..]) => vector(ty, |index| at(&values[index % values.len()], index / values.len())),
            ("deinterleave", [source]) if ty.is_struct() => {
                let parts = &self.module.struct_type(ty).fields;
                Datum::Aggregate(
                    (0..parts.len())
                        .map(|part| vector(parts[part], |index| at(source, index * parts.len() + part)))
                        .collect(),
                )
            }
            ("compress", [source, mask, rest]) => {
                let mut kept = (0..count).filter(|&index| is_on(mask, index));
                vector(ty, |index| kept.next().map_or_else(|| at(rest, index), |kept| at(source, kept)))
            }
            ("extract.last.active", [source, mask, otherwise]) => (0..source.lanes().len())
                .rfind(|&index| is_on(mask, index))
                .map_or(otherwise.clone(), |index| at(source, index)),
            ("match", [source, needles, mask]) => vector(ty, |index| {
                Datum::int(1, (is_on(mask, index) && needles.lanes().contains(source.lane(index))).into())
            }),
            (name @ ("partial.reduce.add" | "partial.reduce.fadd"), [start, wide]) => {
                let add = Op::new(if name.ends_with("fadd") { Opcode::FAdd } else { Opcode::Add }, ty);
                wide.lanes().chunks(count).try_fold(start.clone(), |total, part| {
                    self.operate(add, &[total, Datum::Aggregate(part.into())], &[ty; 2])
                })?
            }
            _ => return Ok(None),
        }))
    }

    /// A matrix is a vector of its columns.
    fn matrix(&mut self, operation: &str, ty: Type, values: &[Datum], types: &[Type]) -> Run<Option<Datum>> {
        let (size, count) = (|value: &Datum| value.number("a size").map(|size| size as usize), ty.lanes() as usize);
        let (module, stride_of) =
            (self.module, |stride: &Datum, rows: &Datum| Ok::<_, crate::Stop>((size(stride)?, size(rows)?)));
        let address = |base: &Datum, element: Type, (stride, rows): (usize, usize), index: usize| {
            let offset = (index / rows).wrapping_mul(stride).wrapping_add(index % rows) as u64;
            base.pointer("the address")
                .map(|base| Datum::Pointer(base.plus(offset.wrapping_mul(module.alloc_size(element)))))
        };
        let lanes: Run<Vec<_>> = match (operation, values) {
            ("transpose", [source, rows, columns]) => {
                let (rows, columns) = (size(rows)?, size(columns)?);
                Ok((0..count).map(|index| source.lane(index % columns * rows + index / columns).clone()).collect())
            }
            ("multiply", [left, right, rows, inner, _]) => {
                let (rows, inner, element) = (size(rows)?, size(inner)?, ty.scalar());
                let [times, plus] =
                    if element.is_int() { [Opcode::Mul, Opcode::Add] } else { [Opcode::FMul, Opcode::FAdd] };
                let apply = |opcode, x: &Datum, y: &Datum| {
                    self.scalar(Op::new(opcode, element), element, &[x.clone(), y.clone()])
                };
                let product = |index: usize, k: usize| {
                    apply(times, left.lane(k * rows + index % rows), right.lane(index / rows * inner + k))
                };
                (0..count)
                    .map(|index| {
                        (1..inner).try_fold(product(index, 0)?, |sum, k| apply(plus, &sum, &product(index, k)?))
                    })
                    .collect()
            }
            ("column.major.load", [base, stride, _, rows, _]) => (0..count)
                .map(|index| {
                    self.load(ty.scalar(), &address(base, ty.scalar(), stride_of(stride, rows)?, index)?, Align::ONE)
                })
                .collect(),
            ("column.major.store", [source, base, stride, _, rows, _]) => {
                let (element, mut lanes) = (types[0].scalar(), source.lanes().iter().enumerate());
                lanes
                    .try_for_each(|(index, lane)| {
                        self.store(element, lane, &address(base, element, stride_of(stride, rows)?, index)?, Align::ONE)
                    })
                    .map(|()| Vec::new())
            }
            _ => return Ok(None),
        };
        lanes.map(|lanes| Some(Datum::Aggregate(lanes)))
    }

    fn other_named(&mut self, stem: &str, ty: Type, values: &[Datum], types: &[Type]) -> Run<Option<Datum>> {
        Ok(Some(match (stem, values) {
            (
                "var.annotation"
                | "codeview.annotation"
                | "pseudoprobe"
                | "fake.use"
                | "pcmarker"
                | "stackmap"
                | "gcroot"
                | "reloc.none",
                _,
            ) => Datum::VOID,
            ("annotation" | "ptr.annotation" | "ssa.copy", [value, ..]) => value.clone(),
            ("widenable.condition" | "allow.runtime.check" | "allow.ubsan.check", _) => Datum::int(1, 1),
            ("readsteadycounter" | "get.dynamic.area.offset", []) => Datum::int(ty.width().max(1), 0),
            ("stepvector", []) => vector(ty, |index| Datum::int(ty.width(), index as i64)),
            ("get.active.lane.mask", [base, limit]) => {
                let count = limit.number("the limit")?.saturating_sub(base.number("the base")?);
                vector(ty, |index| Datum::int(1, ((index as u64) < count).into()))
            }
            ("get.vector.length", [count, factor, _]) => {
                Datum::int(32, count.number("the count")?.min(factor.number("the factor")?) as i64)
            }
            ("cttz.elts", [source, _]) => {
                let is_zero = |lane: &&Datum| matches!(lane, Datum::Bits(bits) if bits.is_zero());
                Datum::int(ty.width(), source.lanes().iter().take_while(is_zero).count() as i64)
            }
            ("clmul", _) => lanewise(ty, values, |lanes| {
                let Some((x, y)) = lanes[0].bits(64).zip(lanes[1].bits(64)) else { return Ok(Datum::Poison) };
                Ok(Datum::Bits(
                    (0..y.bits())
                        .filter(|&bit| y.bit(bit))
                        .fold(WideInt::zero(y.bits()), |sum, bit| &sum ^ &x.shl(bit)),
                ))
            })?,
            ("load.relative", [base, offset]) => {
                let (base, signed) = (base.pointer("the base")?, |value: &Datum| {
                    value.defined("the offset").map(|bits| bits.sext(64).low_u64())
                });
                let distance =
                    signed(&self.load(Type::I32, &Datum::Pointer(base.plus(signed(offset)?)), Align::ONE)?)?;
                Datum::Pointer(self.memory.pointer_to(base.plus(distance).address))
            }
            ("memcpy.element.unordered.atomic" | "memmove.element.unordered.atomic", _) => {
                self.copy_memory(values, stem.starts_with("memmove")).map(|()| Datum::VOID)?
            }
            ("memset.element.unordered.atomic", _) => self.fill_memory(values).map(|()| Datum::VOID)?,
            ("memset.pattern", [start, pattern, count, _]) => {
                let (start, size) = (start.pointer("the destination")?, self.module.alloc_size(types[1]));
                let mut places = (0..count.number("the count")?).map(|index| Datum::Pointer(start.plus(index * size)));
                places.try_for_each(|place| self.store(types[1], pattern, &place, Align::ONE)).map(|()| Datum::VOID)?
            }
            _ => return self.by_keyword(stem, ty, values, types),
        }))
    }
}

fn vector(ty: Type, lane: impl FnMut(usize) -> Datum) -> Datum {
    Datum::Aggregate((0..ty.lanes() as usize).map(lane).collect())
}

/// `smul`, `umul`, `sdiv` or `udiv` with a scale, rounded down.
fn fixed_point(operation: &str, saturates: bool, ty: Type, values: &[Datum]) -> Run<Datum> {
    let (is_signed, width) = (operation.starts_with('s'), ty.width());
    let extend = |bits: &WideInt| if is_signed { bits.sext(2 * width + 2) } else { bits.zext(2 * width + 2) };
    let limits = if is_signed {
        [WideInt::signed_min(width), WideInt::signed_max(width)]
    } else {
        [WideInt::zero(width), WideInt::all_ones(width)]
    };
    lanewise(ty, values, |lanes| {
        let Some((x, y)) = lanes[0].bits(width).zip(lanes[1].bits(width)) else { return Ok(Datum::Poison) };
        let (x, y, scale) = (extend(&x), extend(&y), lanes[2].number("the scale")? as u32);
        let exact = if operation.ends_with("mul") {
            (&x * &y).ashr(scale)
        } else {
            let Some((quotient, rest)) = x.shl(scale).signed_div_rem(&y) else {
                return crate::undefined("a division by zero");
            };
            if !rest.is_zero() && x.is_negative() != y.is_negative() {
                &quotient - &WideInt::one(x.bits())
            } else {
                quotient
            }
        };
        match extend(&exact.zext(width)) == exact {
            true => Ok(Datum::Bits(exact.zext(width))),
            false if saturates => Ok(Datum::Bits(limits[usize::from(!exact.is_negative())].clone())),
            false => crate::undefined("a fixed-point operation overflows"),
        }
    })
}
