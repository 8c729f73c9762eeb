//! Turns the copies and fills of a slot into a load and a store for each piece.

use super::pieces::Pieces;
use super::survey::{Access, Kind, Survey};
use crate::bytes;
use terrace_ir::*;
use terrace_support::SmallVec;

/// Pieces that stay in memory get slots of their own. Other slots that gain loads or stores are added to `waiting`.
pub fn expand(
    function: &mut Function,
    survey: &mut Survey<'_>,
    slot: u32,
    pieces: &Pieces,
    accesses: &[Access],
    waiting: &mut Vec<u32>,
) {
    let (module, alloca) = (survey.module, survey.slots[slot as usize].alloca);
    let slot_align = function.op(alloca).align();
    let mut builder = Builder::before(module, function, alloca);
    let homes: SmallVec<[Option<Value>; 8]> = (pieces.all.iter())
        .map(|piece| {
            let stays = piece.ty.is_void() && piece.is_read;
            stays.then(|| {
                builder.stack_slot(
                    module.make_array(Type::I8, piece.size.into()),
                    slot_align.at_offset(piece.offset.into()),
                )
            })
        })
        .collect();
    let has_homes = homes.iter().any(Option::is_some);

    for access in accesses.iter().filter(|access| access.ty.is_void()) {
        builder.move_before(access.inst);
        let op = builder.function.op(access.inst);
        if access.kind == Kind::Marker {
            homes.iter().take_while(|_| has_homes).flatten().for_each(|&home| _ = builder.emit(op, &[home]));
            continue;
        }
        let first = builder.function.inst_capacity();
        let other_index = usize::from(access.kind != Kind::CopyFrom);
        let other = builder.function.operand(access.inst, other_index);
        let other_align = bytes::transfer_align(module, builder.function, access.inst, other_index);
        for index in pieces.under(access).filter(|&index| pieces.all[index].is_read) {
            let piece = pieces.all[index];
            let start = piece.offset.max(access.offset);
            let size = piece.end().min(access.offset + access.size) - start;
            let skipped = u64::from(start - access.offset);
            let (own, own_align) = match homes[index] {
                Some(home) => (
                    builder.offset(home, (start - piece.offset).into()),
                    slot_align.at_offset(piece.offset.into()).at_offset((start - piece.offset).into()),
                ),
                None => (builder.offset(alloca.into(), start.into()), slot_align.at_offset(start.into())),
            };
            let far = if access.kind == Kind::Fill { other } else { builder.offset(other, skipped) };
            let mut ends = [(own, own_align), (far, other_align.at_offset(skipped))];
            if access.kind == Kind::CopyFrom {
                ends.reverse();
            }
            let [(target, target_align), (source, source_align)] = ends;
            if piece.ty.is_void() {
                let intrinsic = if access.kind == Kind::Fill { Intrinsic::Memset } else { Intrinsic::Memcpy };
                bytes::transfer(
                    &mut builder,
                    intrinsic,
                    [target, source, module.int(Type::I64, size.into())],
                    [target_align, source_align],
                );
                continue;
            }
            let ty = if size == piece.size { piece.ty } else { Type::int(8 * size) };
            let value = if access.kind == Kind::Fill {
                bytes::repeat(&mut builder, source, ty)
            } else {
                builder.load(ty, source, source_align)
            };
            builder.store(value, target, target_align);
        }
        builder.function.delete(access.inst);
        survey.note_since(builder.function, first);
        waiting.extend(survey.slot_of(other).filter(|&other| survey.slots[other as usize].has_values));
    }
}
